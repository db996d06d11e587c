# Each target sets up whatever it needs: system packages, a virtual environment, a build.
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export CCACHE_BASEDIR := $(CURDIR)

.PHONY: build demo test fuzz sanitize package lint format bench clean

.venv/ready: pyproject.toml scripts/setup.sh
	scripts/setup.sh
	touch $@

build/build.ninja: .venv/ready
	CXX=$$(cat .venv/compiler) $(BIN)/cmake -S . -B build -G Ninja -DTEGULA_TESTS=ON \
		-DTEGULA_WERROR=$(if $(CI),ON,OFF) -DPython_EXECUTABLE=$(BIN)/python

build: build/build.ninja
	$(BIN)/cmake --build build --parallel $$(nproc) --target tegula_package

demo: build
	$(BIN)/tegula demo

test: build
	$(BIN)/cmake --build build --parallel $$(nproc)
	$(BIN)/ctest --test-dir build --output-on-failure
	$(BIN)/pytest -q -n auto --maxprocesses 8

fuzz: build
	scripts/apt.sh clang-19 libclang-rt-19-dev
	tests/fuzz/run.sh

sanitize: .venv/ready
	CXX=$$(cat .venv/compiler) scripts/sanitize.sh address
	CXX=$$(cat .venv/compiler) scripts/sanitize.sh thread

package: .venv/ready
	CXX=$$(cat .venv/compiler) scripts/check_package.sh

lint: build
	scripts/lint.sh

format: .venv/ready
	scripts/lint.sh --fix

# Needs a Hopper GPU, and PyTorch and Triton in the virtual environment.
bench: build
	$(BIN)/python benchmarks/ops.py
	$(BIN)/python benchmarks/triton_peer.py
	$(BIN)/python benchmarks/compile_scaling.py
	$(BIN)/python benchmarks/import_time.py
	$(BIN)/python benchmarks/leaks.py

clean:
	rm -rf build .venv python/tegula/*.so python/tegula/_native.pyi python/tegula/_stand_in
