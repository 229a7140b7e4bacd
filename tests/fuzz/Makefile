# Builds the fuzzers with clang; scripts/fuzz runs this from the top of the checkout.
# To add one, write tests/fuzz/NAME.cpp and a line here with the sources that it needs beyond
# src/base. First inputs, which are optional, go in seeds.py.
validators.sources = $(addprefix exporter/,archive csv csv_reading csv_screen formula json png text validators)
csv_screen.sources = exporter/csv_reading exporter/csv_screen exporter/formula
export_records.sources = launcher/export_receiver protocol/export_paths protocol/export_records protocol/fields
export_order.sources = protocol/export_order protocol/fields
tree.sources = store/store_files store/tree_pack store/tree_unpack base/units
pip_lock.sources = store/digests store/pip_lock
units.sources = base/units
program_format.sources = policy/program_format
vm_frames.sources = protocol/fields vm/host/testimony vm/wire/frames
vm_volume.sources = protocol/fields vm/exporter/volume_tree

out = build-fuzz
base = $(addprefix base/,failure files format glob sha256 text)
fuzzers = $(basename $(notdir $(wildcard tests/fuzz/*.cpp)))
sanitize = -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
flags = -std=c++20 -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -Isrc -MMD

all: $(addprefix $(out)/bin/,$(fuzzers))

# fmt is not under test, and instrumenting it would double the build.
$(out)/src/base/format.o: sanitize = -O0

$(out)/%.o: %.cpp
	@mkdir -p $(@D)
	clang++ $(flags) $(sanitize) -c $< -o $@

objects = $(addsuffix .o,$(addprefix $(out)/src/,$(base) $($(1).sources)))

.SECONDARY:
.SECONDEXPANSION:
$(out)/bin/%: $(out)/tests/fuzz/%.o $$(call objects,$$*)
	@mkdir -p $(@D)
	clang++ $(sanitize) $^ -lnettle -lz -o $@

-include $(wildcard $(out)/*/*/*.d $(out)/*/*/*/*.d)
