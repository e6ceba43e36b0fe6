#!/usr/bin/env bash
# Install the committed tree as users do, and test it outside the checkout.
# Arguments name the checks to run: binder, wheel, git. The default is all three.
set -euo pipefail

repository=$(git rev-parse --show-toplevel)
python=$("${PYTHON:-python3.14}" -c "import sys; print(sys.executable)")
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"
git clone --quiet "$repository" source
mkdir run
cp -r source/{CHANGELOG.md,CONTRIBUTING.md,LICENSE,README.md,pyproject.toml,docs,harness,notebooks,tests} run
ln -s "$repository/../shared" shared

run_tests() {
    (cd run && "../$1/bin/pytest" --quiet "${@:2}")
}

# repo2docker installs binder/requirements.txt into a base environment with ipykernel 7.0.1.
check_binder() (
    "$python" -m venv binder
    export PATH="$PWD/binder/bin:$PATH" JUPYTERLAB_WORKSPACES_DIR="$PWD/workspaces"
    pip install --quiet ipykernel==7.0.1 jupyterlab
    (cd source && pip install --quiet --requirement binder/requirements.txt && binder/postBuild)
    pip install --quiet hypothesis nbval playwright pytest pytest-timeout
    cd run
    CI=true MEM_LIMIT=$((2 << 30)) ../source/binder/start pytest --quiet tests/browser/test_binder.py
)

# A built wheel, with the oldest declared version of each dependency.
check_wheel() {
    "$python" -m venv wheel
    wheel/bin/pip wheel --quiet --no-deps ./source
    wheel/bin/python - >oldest.txt <<'PYTHON'
import tomllib
with open("source/pyproject.toml", "rb") as file:
    print(*(d.replace(">=", "==") for d in tomllib.load(file)["project"]["dependencies"]), sep="\n")
PYTHON
    wheel/bin/pip install --quiet --constraint oldest.txt "$(echo ./*.whl)[test]"
    run_tests wheel tests notebooks
}

# A git URL on the newest Python, with the latest version of each dependency.
check_git() {
    "${NEW_PYTHON:-python3.15}" -m venv git
    git/bin/pip install --quiet "tonggraph-nb[test] @ git+file://$PWD/source"
    run_tests git tests notebooks
}

for name in ${*:-binder wheel git}; do
    "check_$name"
done
