# Builds each variant's .elf and .hex. Needs make, awk and the board's compiler; no Python.
#
#   make                            every variant for cwlite-arm, in build/cwlite-arm-gcc-O2/
#   make VARIANT=gcm-ctp OPT=Os     one variant, at another optimisation level
#   make BOARD=cwnano CC=clang      another board, with another of its compilers
#   make BOARD=host                 the portable C as a program for this computer

BOARD ?= cwlite-arm
OPT ?= O2

REGISTRY := variants.toml
DESCRIPTION := $(wildcard ../hardware/boards/$(BOARD).toml ../hardware/$(BOARD).toml)
ifeq ($(DESCRIPTION),)
$(error There is no board '$(BOARD)'. Boards are described in hardware/boards/)
endif

space := $(subst ,, )
load = $(foreach line,$(shell awk -v prefix=$(2) -f toml.awk $(1)),$(eval $(subst ^,$(space),$(line))))
$(call load,$(REGISTRY),)
$(call load,$(DESCRIPTION),board.)

# Not from the environment, where CC means this computer's compiler.
ifneq ($(origin CC),command line)
CC := $(firstword $(board.compilers))
endif
ifeq ($(filter $(CC),$(board.compilers)),)
$(error $(BOARD) cannot be built with '$(CC)'. Choose from: $(board.compilers))
endif
BUILD ?= build/$(BOARD)-$(CC)-$(OPT)

suits_board = $(filter $(board.toolchain),$(or $(variant.$(1).toolchains),$(board.toolchain)))
REGISTERED := $(sort $(patsubst variant.%.sources,%,$(filter variant.%.sources,$(.VARIABLES))))
VARIANTS := $(strip $(foreach name,$(REGISTERED),$(if $(call suits_board,$(name)),$(name))))
VARIANT ?= $(VARIANTS)
ifneq ($(filter-out $(VARIANTS),$(VARIANT)),)
$(error $(BOARD) has no variant '$(filter-out $(VARIANTS),$(VARIANT))'. Choose from: $(VARIANTS))
endif

# For a linker script, which takes the sizes of the memories from the board's description.
MEMORY := $(foreach name,flash_start flash_bytes ram_start ram_bytes,--defsym=$(name)=$(board.$(name)))
comma := ,
include toolchains/$(board.toolchain)-$(CC).mk

# With no board there is no application, and the ELF holds only the cipher, for `leaklab check`.
ifeq ($(BOARD),core)
LINK = $(SUBJECT_LINK) -e cipher_seal -u cipher_open
else
APP := $(wildcard app/*.c)
endif

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wmissing-prototypes -Wundef
FLAGS := $(strip $(board.cpu_flags) -$(or $(LEVEL_FOR_$(OPT)),$(OPT)) $(TOOLCHAIN_CFLAGS) $(EXTRA_CFLAGS))
KIT_FLAGS := -Icrypto -Isubject -Iboards $(addprefix -Iboards/,$(board.board_dirs)) \
	-DBOARD_NAME='"$(BOARD)"' -DMAX_MESSAGE_BYTES=$(board.max_message_bytes) \
	-DCLOCK_HZ=$(board.clock_hz)ul -DBAUD=$(board.baud)ul
COMPILE := $(COMPILER) $(FLAGS) -std=c11 -g $(WARNINGS) -fdebug-prefix-map="$(CURDIR)"=. -MMD -MP \
	$(KIT_FLAGS)

COMMON := $(filter-out app/main.c,$(APP) \
	$(wildcard $(foreach dir,$(board.board_dirs),boards/$(dir)/*.c boards/$(dir)/*.S)))
SEARCH := $(addprefix crypto/,$(addsuffix /,$(board.source_dirs))) crypto/
source = $(or $(firstword $(wildcard $(foreach dir,$(SEARCH),$(dir)$(1).S $(dir)$(1).c))), \
	$(error The registry names '$(1)', but crypto/ has no $(1).c or $(1).S))
ERASING := crypto/erasing.c $(if $(filter host,$(board.toolchain)),,crypto/wipe_stack.S)
# A board's default build wipes just what it uses. Any other wipes enough for all builds.
IS_DEFAULT := $(if $(EXTRA_CFLAGS),,$(filter $(firstword $(board.compilers))-O2,$(CC)-$(OPT)))
for_core = $(if $(IS_DEFAULT),$(patsubst $(board.core):%,%,$(filter $(board.core):%,$(1))))
stack_bytes = $(or $(call for_core,$(variant.$(1).stack_bytes)),$(lastword 0 $(variant.$(1).stack_bytes)))
size = $(or $(algorithm.$(variant.$(1).algorithm).$(2)),0)
sizes = -DVARIANT_NAME='"$(1)"' -DKEY_BYTES=$(call size,$(1),key_bytes) \
	-DKEY_SHARES=$(or $(variant.$(1).key_shares),1) \
	-DMIN_NONCE_BYTES=$(call size,$(1),min_nonce_bytes) \
	-DMAX_NONCE_BYTES=$(call size,$(1),max_nonce_bytes) \
	-DMIN_TAG_BYTES=$(call size,$(1),min_tag_bytes) -DTAG_BYTES=$(call size,$(1),tag_bytes) \
	-DBLOCK_BYTES=$(call size,$(1),block_bytes) -DHAS_TEXT=$(if $(filter mac,$(call size,$(1),kind)),0,1) \
	-DMASK_SEED_BYTES=$(or $(variant.$(1).mask_seed_bytes),0) $(addprefix -D,$(variant.$(1).defines)) \
	-DSTACK_BYTES=$(call stack_bytes,$(1))

.PHONY: all alone clean describe tools FORCE
.DELETE_ON_ERROR:
all: $(foreach name,$(VARIANT),$(addprefix $(BUILD)/$(name),$(IMAGES)))

# VARIANT.o is the cipher alone, with the run-time helpers that it calls, for `leaklab bench` to size.
ALONE := -r -d --gc-sections --undefined=cipher_seal --undefined=cipher_open
alone: $(VARIANT:%=$(BUILD)/%.o)

# A variant's macros reach its main.c, and its cipher if it has `defines`. All else is compiled once.
objects = $(patsubst %,$(BUILD)/$(if $(1),$(1)/)objects/%.o,$(2))
cipher_objects = $(call objects,$(if $(variant.$(1).defines),$(1)), \
	$(foreach stem,$(or $(variant.$(1).sources_$(board.toolchain)),$(variant.$(1).sources)), \
	$(call source,$(stem)))) \
	$(if $(variant.$(1).stack_bytes),$(call objects,$(1),$(ERASING)))

$(BUILD)/objects/%.o: % $(BUILD)/flags $(DESCRIPTION)
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

# At -O0, the masked AES would need more stack and flash than the smallest board has.
$(foreach name,aes_masked aes_masked_sbox,$(BUILD)/objects/crypto/$(name).c.o): COMPILE += -O2

define variant_rules
$(1).objects := $(call objects,,$(COMMON)) $(call objects,$(1),$(filter app/main.c,$(APP)) $(EXTRA_SOURCES)) \
	$(call cipher_objects,$(1)) $(OWN_SOURCES:%=$(BUILD)/own/%.o)
$(BUILD)/$(1)/objects/%.o: % $(BUILD)/flags $(REGISTRY) $(DESCRIPTION)
	@mkdir -p $$(@D)
	$$(COMPILE) $(call sizes,$(1)) -c $$< -o $$@
$(BUILD)/$(1).elf: $$($(1).objects) $(LINKER_SCRIPT)
	$$(LINK) $$($(1).objects) $$(LIBRARIES) $$(EXTRA_LDFLAGS) -o $$@
$(BUILD)/$(1).o: $$($(1).objects)
	$$(LINK_ALONE) $$(filter-out $(BUILD)/objects/app/% %/app/main.c.o,$$^) $$(ALONE_LIBRARIES) -o $$@
-include $$($(1).objects:.o=.d)
endef
$(foreach name,$(VARIANT),$(eval $(call variant_rules,$(name))))

$(BUILD)/%.hex: $(BUILD)/%.elf
	$(OBJCOPY) -O ihex $< $@

# Rewritten only when the compiler or its flags change, so that nothing stale is linked.
$(BUILD)/flags: FORCE
	@$(require_tools)
	@mkdir -p $(@D)
	@{ $(describe); } > $@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

require_tools = for tool in $(TOOLS); do command -v "$$tool" > /dev/null || { \
	echo "$$tool is not installed. On Debian or Ubuntu: sudo apt-get install $(PACKAGES)" >&2; \
	exit 1; }; done
describe = $(COMPILER) --version | sed 1q; echo '$(FLAGS)'

# Two lines, the compiler's version and its flags, for the record of how a trace set was made.
describe:
	@$(require_tools)
	@$(describe)

tools:
	@echo $(TOOLS)

include subject/subject.mk own/own.mk

clean:
	rm -rf build
