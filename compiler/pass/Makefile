# Builds the plugin for one major version of LLVM. `cargo xtask stage` writes $(OUT)/abi.h and then
# calls this.
LLVM ?= 19
OUT ?= $(error set OUT to the folder that holds abi.h)

SOURCES := $(wildcard *.cpp */*.cpp)
OBJECTS := $(SOURCES:%.cpp=$(OUT)/%.o)
FLAGS := -std=c++17 -fno-exceptions -fPIC -fvisibility=hidden -fvisibility-inlines-hidden \
	-Wall -Wextra -isystem $(shell llvm-config-$(LLVM) --includedir) -I$(CURDIR) -I$(OUT)
COMPILE := clang++-$(LLVM) $(FLAGS) -O1 -MMD -MP

# The linker or clang that loads the plugin supplies LLVM itself.
$(OUT)/pass-$(LLVM).so: $(OBJECTS)
	clang++-$(LLVM) -shared -fuse-ld=lld -o $@ $^

$(OUT)/%.o: %.cpp $(OUT)/llvm.pch
	@mkdir -p $(@D)
	$(COMPILE) -include-pch $(OUT)/llvm.pch -c -o $@ $<

$(OUT)/llvm.pch: llvm.h Makefile
	$(COMPILE) -fpch-instantiate-templates -x c++-header -o $@ $<

flags:
	@echo $(FLAGS)

.PHONY: flags
-include $(OBJECTS:.o=.d) $(OUT)/llvm.d
