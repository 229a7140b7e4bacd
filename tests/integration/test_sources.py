"""Rules for the source tree that neither the compiler nor the linker enforces."""
import collections
import re

from harness import REPO

SOURCES = list((REPO / "src").rglob("*.[ch]pp"))
TYPE_DEFINITION = re.compile(r"(?m)^(?:class|struct|enum(?: class)?) (\w+)(?: :[^;{]*)? \{")


def test_no_two_types_share_a_name():
    """The linker would silently give both the inline members of one, such as its destructor."""
    defined_in = collections.defaultdict(list)
    for path in SOURCES:
        text = re.sub(r"(?ms)^namespace \{$.*?^\}  // namespace$", "", path.read_text())
        namespace = re.search(r"^namespace ([\w:]+) \{$", text, re.M)
        for name in TYPE_DEFINITION.findall(text):
            defined_in[namespace and namespace[1], name].append(str(path.relative_to(REPO)))
    assert len(defined_in) > 50
    assert {name: paths for name, paths in defined_in.items() if len(paths) > 1} == {}


def test_confined_code_includes_nothing_of_the_launchers():
    for folder in ("sandbox", "exporter"):
        included = {name for path in (REPO / "src" / folder).rglob("*.[ch]pp")
                    for name in re.findall(r'^#include "(\w+)/', path.read_text(), re.M)}
        assert included == {"base", "protocol", folder}
