# `make` only builds build/tally.

BUILD ?= build
CFLAGS ?= -O3 -g
CXXFLAGS ?= -O3 -g

PACKAGES := rdkafka hiredis msgpack libprotobuf-c simdjson libcrypto icu-uc icu-i18n \
            libpcre2-8 libarchive libzstd
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef $(if $(WERROR),-Werror)
C_WARNINGS := $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes -Wvla
INCLUDES := -I. -I$(BUILD) -D_GNU_SOURCE \
            $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
LIBRARIES := -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) \
             -lpg_query -lstdc++ -lm -pthread

SOURCES := $(shell find core state aggregators ingest sql app -name '*.c' -o -name '*.cpp')
OBJECTS := $(patsubst %,$(BUILD)/%.o,$(basename $(filter-out app/main.c,$(SOURCES))))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))

.PHONY: all unit clean
.SECONDARY:

all: $(BUILD)/tally

$(BUILD)/tally: $(BUILD)/app/main.o $(BUILD)/libtally.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/libtally.a: $(OBJECTS)
	@$(RM) $@
	@$(AR) qcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) -std=c17 $(C_WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(BUILD)/libtally.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka -lcsv

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

clean:
	$(RM) -r $(BUILD)

-include $(OBJECTS:.o=.d) $(UNIT_TESTS:=.d) $(BUILD)/app/main.d
