# make              builds build/tally, and nothing else
# make install      copies it, its manual and its systemd unit to PREFIX; also uninstall and deb
# make demo         runs an example over sample files; EXAMPLE=tmall, phones, retail, members or tv
# make demo-live    the same through Kafka and Redis
# make test         every test; SANITIZE=address,undefined or thread builds in a folder of its own
# make lint         every linter; `make format` mends what the formatters can
# make bench        the benchmarks; ARGS='--help' lists them
# make fuzz         runs each fuzzer for FUZZ_SECONDS; FUZZERS='csv sql' picks some
#
# All but the first two begin with deploy/setup, which installs what they need and says so.

ifdef SANITIZE
comma := ,
BUILD ?= build/$(subst $(comma),-,$(SANITIZE))
CFLAGS ?= -O1 -g1
override CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
BUILD ?= build
CFLAGS ?= -O3 -g
CXXFLAGS ?= $(CFLAGS)
JOBS ?= $(shell nproc)
PYTHON ?= build/venv/bin/python
EXAMPLE ?= tmall
PREFIX ?= /usr/local

# See core/invariant.h.
override CPPFLAGS += $(if $(findstring -fsanitize,$(CFLAGS)),-DSLOW_ASSERTIONS)
# A sanitizer has its own malloc().
MIMALLOC := $(if $(findstring -fsanitize,$(CFLAGS)),,-lmimalloc)
MSGPACK := $(shell pkg-config --exists msgpack-c 2>/dev/null && echo msgpack-c || echo msgpack)
REDIS_TLS := $(shell pkg-config --exists hiredis_ssl 2>/dev/null && echo hiredis_ssl libssl)
PACKAGES := rdkafka hiredis $(REDIS_TLS) $(MSGPACK) libprotobuf-c simdjson libcrypto \
            icu-uc icu-i18n libpcre2-8 libarchive libzstd zlib libmicrohttpd
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef $(if $(WERROR),-Werror)
C_WARNINGS := $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes -Wvla
INCLUDES := -I. -I$(BUILD) -D_GNU_SOURCE $(if $(REDIS_TLS),-DHAVE_HIREDIS_SSL) \
            $(if $(MIMALLOC),-DHAVE_MIMALLOC) \
            $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
# The compiler's C++ library is newer than the system's, so what little is used of it is linked in.
LIBRARIES := -Wl,--as-needed $(MIMALLOC) $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) \
             -lpg_query -l:libstdc++.a -static-libgcc -lm -pthread

FOLDERS := core state publish ingest aggregators sql runtime app
SOURCES := $(shell find $(FOLDERS) -name '*.c' -o -name '*.cpp')
OBJECTS := $(patsubst %,$(BUILD)/%.o,$(basename $(filter-out app/main.c,$(SOURCES))))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
GENERATORS := $(patsubst examples/%/,$(BUILD)/generate/%,$(dir $(wildcard examples/*/*.sql)))
C_FILES := $(shell find $(FOLDERS) examples tests -name '*.[ch]' -o -name '*.cpp')
SCRIPTS := $(wildcard .ci/*) deploy/demo-live deploy/services deploy/setup $(wildcard deploy/package/*)

# A second make, because the flags above depend on what deploy/setup has just installed.
PARALLEL := --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,--jobs=$(JOBS))

.PHONY: all install uninstall deb clean generators demo demo-live test unit simulation system
.PHONY: checkpoint-fixture bench fuzz format
.PHONY: lint lint-format lint-includes lint-python lint-shell lint-tidy
.SECONDARY:
.DELETE_ON_ERROR:

# Building

all: $(BUILD)/tally

$(BUILD)/tally: $(BUILD)/app/main.o $(BUILD)/libtally.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

ifeq ($(SANITIZE),thread)
$(BUILD)/tally: $(BUILD)/tests/c11_threads.o
endif

$(BUILD)/libtally.a: $(OBJECTS)
	@$(RM) $@
	@$(AR) qcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) -std=c23 $(C_WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++23 $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

clean:
	$(RM) -r $(BUILD) examples/*/data

-include $(patsubst %,$(BUILD)/%.d,$(basename $(filter-out %.h,$(C_FILES))))

# Installing

INSTALL_ROOT = $(DESTDIR)$(PREFIX)

$(BUILD)/tally.1: $(BUILD)/tally deploy/package/manual
	deploy/package/manual $< >$@

install: $(BUILD)/tally $(BUILD)/tally.1
	install -D $(BUILD)/tally "$(INSTALL_ROOT)/bin/tally"
	install -D -m 644 $(BUILD)/tally.1 "$(INSTALL_ROOT)/share/man/man1/tally.1"
	install -D -m 644 deploy/package/completion.bash \
	    "$(INSTALL_ROOT)/share/bash-completion/completions/tally"
	install -D -m 644 -t "$(INSTALL_ROOT)/share/doc/tally" README.md CHANGELOG.md LICENSE
	install -D -m 644 -t "$(INSTALL_ROOT)/share/doc/tally/docs" docs/*.*
	sed 's|/usr/bin/|$(PREFIX)/bin/|' deploy/tally@.service | \
	    install -D -m 644 /dev/stdin "$(INSTALL_ROOT)/lib/systemd/system/tally@.service"

uninstall:
	$(RM) "$(INSTALL_ROOT)/bin/tally" "$(INSTALL_ROOT)/share/man/man1/tally.1" \
	    "$(INSTALL_ROOT)/share/bash-completion/completions/tally" \
	    "$(INSTALL_ROOT)/lib/systemd/system/tally@.service"
	$(RM) -r "$(INSTALL_ROOT)/share/doc/tally"

deb: $(BUILD)/tally $(BUILD)/tally.1
	$(RM) -r $(BUILD)/deb
	@$(MAKE) --silent install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/tally
	deploy/package/deb $(BUILD)/deb $(BUILD)

# Examples

generators: $(GENERATORS)

$(BUILD)/generate/tmall: $(BUILD)/tests/bench/generate.o
$(filter-out %/tmall,$(GENERATORS)): $(BUILD)/generate/%: $(BUILD)/examples/%/generate.o
$(GENERATORS): $(BUILD)/examples/generator.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lm

SAMPLE_ROWS := 20000
examples/tmall/data: SAMPLE_ROWS := 1000000
examples/retail/data: SAMPLE_ROWS := 8100
examples/%/data: | $(BUILD)/generate/%
	$(BUILD)/generate/$* $@ $(SAMPLE_ROWS) 1

# The retail sample's people are invented, so its digests need no secret.
demo demo-live: export TALLY_MASK_KEY ?= demo

demo:
	@deploy/setup build
	@echo "Building $(BUILD)/tally and the sample data"
	@$(MAKE) $(PARALLEL) --silent all examples/$(EXAMPLE)/data
	$(BUILD)/tally run examples/$(EXAMPLE)/$(EXAMPLE).sql > $(BUILD)/demo.txt
	@awk 'NF == 0 { line = -1 } ++line <= 13; line == 14 { print "..." }' $(BUILD)/demo.txt
	@echo; echo "These are the first ten rows of each view. $(BUILD)/demo.txt has them all."

demo-live:
	@deploy/setup build services
	@echo "Building $(BUILD)/tally and the sample data"
	@$(MAKE) $(PARALLEL) --silent all examples/$(EXAMPLE)/data
	@deploy/demo-live $(BUILD)/tally examples/$(EXAMPLE)/$(EXAMPLE).sql

# Tests

test:
	@deploy/setup build services test
	@$(MAKE) $(PARALLEL) --output-sync all generators unit simulation
	@$(MAKE) $(PARALLEL) system

unit: $(UNIT_TESTS:=.run)

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(BUILD)/libtally.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka -lcsv

# No .run file is ever written, so the test runs each time.
$(BUILD)/tests/unit/%.run: $(BUILD)/tests/unit/% FORCE
	@output=$$($< 2>&1) || { echo "$$output"; exit 1; }; echo "$$output" | tail -n 1 | sed 's|$$| $*|'

SIMULATION := $(wildcard tests/simulation/*.c tests/simulation/*/*.c)
SEEDS ?= $(if $(SANITIZE),0:10,0:50)

# What the simulation defines takes the place of the same in the libraries, and in libtally.a.
$(BUILD)/tests/simulate: $(SIMULATION:%.c=$(BUILD)/%.o) $(BUILD)/libtally.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) \
	    $$(sed -n 's/^typeof(\(.*\)) __wrap_.*/-Wl,--wrap=\1/p' $(SIMULATION))

# It has one thread, so ThreadSanitizer would have nothing to check.
ifneq ($(SANITIZE),thread)
simulation: $(BUILD)/tests/simulate
	$< $(SEEDS)
endif

$(BUILD)/tests/differential: $(BUILD)/tests/system/differential/driver.o $(BUILD)/libtally.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

# System tests spend much of their time waiting, so more run at once than there are cores.
system: all generators $(BUILD)/tests/differential
	TALLY_BIN=$(BUILD)/tally $(PYTHON) -m pytest --quiet --numprocesses 4 --dist worksteal $(ARGS)

# Adds what tests/checkpoints/format-N lacks, where N is the format that TALLY_BIN writes.
checkpoint-fixture: $(if $(TALLY_BIN),,all generators)
	TALLY_BIN=$(or $(TALLY_BIN),$(BUILD)/tally) PYTHONPATH=tests $(PYTHON) -m checkpoints.write

$(BUILD)/tests/discard: $(BUILD)/tests/bench/discard.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

bench:
	@deploy/setup build services bench
	@$(MAKE) $(PARALLEL) --silent all generators $(BUILD)/tests/discard
	@TALLY_BIN=$(BUILD)/tally PYTHONPATH=tests $(PYTHON) -m bench $(ARGS)

# Fuzzers. Corpora and findings stay in build/fuzz; run a fuzzer on a finding to see it again.

FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
FUZZ_CFLAGS := -O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

fuzz:
	@deploy/setup build test fuzz
	@$(MAKE) $(PARALLEL) BUILD=build/fuzz CC=clang-22 CXX=clang++-22 CFLAGS='$(FUZZ_CFLAGS)' \
	    $(FUZZERS:%=build/fuzz/%.fuzz)

$(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(BUILD)/tests/fuzz/rig.o $(BUILD)/libtally.a
	$(CXX) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBRARIES)

# A dense sketch takes 16 KB of a checkpoint.
$(BUILD)/checkpoint.fuzz: FUZZ_BYTES := 65536
$(BUILD)/%.fuzz: $(BUILD)/fuzz_% FORCE
	PYTHONPATH=tests $(PYTHON) -m fuzz.seeds $* $(BUILD)/corpus/$*
	TALLY_MASK_KEY=fuzz $< -max_total_time=$(FUZZ_SECONDS) -max_len=$(or $(FUZZ_BYTES),4096) \
	    -timeout=20 -mutate_depth=2 -verbosity=0 -print_final_stats=1 -artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$*

# Linters

lint:
	@deploy/setup build test lint
	@$(MAKE) $(PARALLEL) --output-sync --keep-going \
	    lint-format lint-includes lint-python lint-shell lint-tidy

lint-format:
	@clang-format-22 --dry-run --Werror $(C_FILES)

lint-includes:
	@.ci/check-includes

lint-python:
	$(PYTHON) -m ruff format --quiet --diff
	$(PYTHON) -m ruff check --quiet
	$(PYTHON) -m mypy

lint-shell:
	shellcheck $(SCRIPTS)

lint-tidy: $(patsubst %.c,%.tidy,$(filter %.c,$(C_FILES)))

%.tidy: %.c FORCE
	@clang-tidy-22 --quiet $< -- -std=c23 $(C_WARNINGS) $(INCLUDES) -fno-caret-diagnostics

format:
	@clang-format-22 -i $(C_FILES)
	$(PYTHON) -m ruff format --quiet

.PHONY: FORCE
