"""What an install holds, and what importing it costs."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_source(root, folder):
    junk = shutil.ignore_patterns(".*", "dist", "build", "*.egg-info", "__pycache__")
    return shutil.copytree(root, folder / "source", ignore=junk)


def test_every_package_is_listed(root):
    listed = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(root) for path in (root / "alignment_datasets").rglob("*.py")}
    assert set(listed) == {".".join(folder.parts) for folder in folders} | {"alignment_datasets.builders"}


def test_importing_everything_leaves_torch_out(root):
    script = "import sys; from alignment_datasets import *; print('torch' in sys.modules)"
    assert run(sys.executable, "-c", script, cwd=root) == "False\n"


@pytest.mark.heavy
def test_the_command_works_from_a_wheel_and_from_a_git_url(root, tmp_path, saved_model):
    source, work, python = copy_source(root, tmp_path), tmp_path / "work", tmp_path / "venv/bin/python"
    shutil.copytree(root / "examples", work)
    run("git", "init", "-q", cwd=source)
    run("git", "add", ".", cwd=source)
    run(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All", cwd=source
    )
    run(sys.executable, "-m", "venv", tmp_path / "venv", cwd=work)
    run(python, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path / "wheels", source, cwd=work)
    (wheel,) = (tmp_path / "wheels").iterdir()
    command = python.with_name("alignment-datasets")
    for requirement in (wheel, f"git+{source.as_uri()}"):
        run(python, "-m", "pip", "install", requirement, cwd=work)
        assert json.loads(run(command, "validate", "data/dpo.jsonl", "--json", cwd=work))["rejected"] == 0
        run(command, "audit", "flawed.jsonl", "--html", "audit.html", "--fail-on", "never", cwd=work)
        run(command, "build", "curated.yaml", "--out", "release", cwd=work)
        check = (
            "import alignment_datasets.builders.oasst, importlib.resources, datasets\n"
            "assert (importlib.resources.files('alignment_datasets') / 'py.typed').is_file()\n"
            "print(len(datasets.load_dataset('release', 'dpo', split='train')))"
        )
        assert int(run(python, "-c", check, cwd=work)) > 0
        tokens = subprocess.run(
            [command, "show", "data/dpo.jsonl", "--model", "any"], cwd=work, capture_output=True, text=True
        )
        assert tokens.returncode == 2 and "alignment-datasets[tokenize]" in tokens.stderr
        run(python, "-m", "pip", "uninstall", "-y", "alignment-datasets", cwd=work)
    run(python, "-m", "pip", "install", f"{wheel}[tokenize]", cwd=work)
    check = (
        "import alignment_datasets as ad, importlib.util, sys\n"
        "assert not importlib.util.find_spec('torch')\n"
        "print(len(ad.tokenize(ad.load('data/messages.jsonl'), sys.argv[1], 'sft')))"
    )
    assert int(run(python, "-c", check, saved_model, cwd=work)) > 0
    run(command, "audit", "data/dpo.jsonl", "--model", saved_model, "--fail-on", "never", cwd=work)


def test_a_load_does_not_import_scipy(root):
    script = "import sys, alignment_datasets as ad; ad.load(sys.argv[1]); print('scipy' in sys.modules)"
    file = root / "examples/data/dpo.jsonl"
    assert subprocess.check_output([sys.executable, "-c", script, file], text=True) == "False\n"
