# Default-sized executors, with each of multiprocessing's start methods, and shared memory.
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.shared_memory import SharedMemory

if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:
        totals = {"threads": sum(threads.map(abs, range(100)))}
    for method in ("fork", "spawn", "forkserver"):
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context(method)) as processes:
            totals[method] = sum(processes.map(abs, range(10)))
    with multiprocessing.Manager() as manager:
        totals["manager"] = len(manager.list("abc"))
    memory = SharedMemory(create=True, size=4096)
    totals["shared"] = memory.size
    memory.unlink()
    with open("summary.csv", "w") as target:
        target.writelines(f"{name},{total}\n" for name, total in totals.items())
