# Looks things up in the tables that the system keeps: time zones, media types, services, hosts.
import datetime
import mimetypes
import platform
import socket
import zoneinfo

noon = datetime.datetime(2024, 7, 1, 12, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))
with open("summary.csv", "w") as target:
    print("utc", noon.astimezone(datetime.timezone.utc).hour, sep=",", file=target)
    print("type", mimetypes.guess_type("a.xlsx")[0], sep=",", file=target)
    print("port", socket.getservbyname("https"), sep=",", file=target)
    print("localhost", socket.gethostbyname("localhost"), sep=",", file=target)
    print("system", platform.freedesktop_os_release()["ID"], sep=",", file=target)
