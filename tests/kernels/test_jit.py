import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from sklearn.datasets import make_moons

import dfuzzy
from dfuzzy.kernels import graph, memberships
from dfuzzy.kernels.allocation import NUMPY
from dfuzzy.solvers.graphcut import links, merging, objective, regrouping
from dfuzzy.solvers.graphcut.ahead import compile_kernels

pytestmark = pytest.mark.services  # they start processes


@pytest.mark.parametrize("home", ["kernels", "solvers"])
def test_a_change_in_one_kernel_reaches_the_cached_kernels_that_call_it(home, tmp_path):
    kernels = tmp_path / "dfuzzy/kernels"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(dfuzzy.__file__).parent, kernels.parent, ignore=ignored)
    head = "from dfuzzy.kernels.jit import jit\n"
    (kernels / "outer.py").write_text(
        f"{head}from dfuzzy.{home}.inner import inner\n@jit\ndef outer(): return inner()\n"
    )
    ask = "from dfuzzy.kernels.outer import outer; print(outer(), len(outer.stats.cache_hits))"
    answers, inner = [], kernels.parent / home / "inner.py"
    for value in 1, 1, 2:
        inner.write_text(f"{head}@jit\ndef inner(): return {value}\n")
        answers.append(subprocess.check_output([sys.executable, "-Bc", ask], cwd=tmp_path).split())
    assert answers == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]


def test_kernels_allocate_as_numpy_does():
    @numba.njit
    def arrays(size):
        return NUMPY.zeros((size, 2), dtype=np.int16), NUMPY.zeros(size), NUMPY.empty(3, np.bool_)

    table, column, flags = arrays(5)
    np.testing.assert_array_equal(table, np.zeros((5, 2), np.int16), strict=True)
    np.testing.assert_array_equal(column, np.zeros(5), strict=True)
    assert (flags.shape, flags.dtype) == ((3,), bool)
    with pytest.raises(ValueError, match="negative"):
        arrays(-1)


def test_compiling_ahead_compiles_only_what_a_fit_uses():
    def forms():
        modules = graph, memberships, links, merging, objective, regrouping
        kernels = (value for module in modules for value in vars(module).values())
        return {(k.__name__, *form) for k in kernels for form in getattr(k, "signatures", ())}

    dfuzzy.FuzzyGraphClustering(2, random_state=0).fit(make_moons(200, random_state=0)[0])
    used = forms()
    compile_kernels()
    assert forms() == used
