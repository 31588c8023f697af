import numpy as np
import pytest

from glu_fast._kernels.products import as_strips, multiply

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize(("n_left", "n_right", "width"), [(0, 3, 4), (1, 1, 1), (7, 65, 3), (203, 130, 384), (5, 5, 0)])
def test_products_are_numpys_for_any_shape(n_left, n_right, width):
    rng = np.random.default_rng(0)
    left, right = (rng.standard_normal((size, width), np.float32) for size in (n_left, n_right))
    left.flags.writeable = False
    products = multiply(left, as_strips(right))
    np.testing.assert_allclose(products[:, :n_right], left.astype(float) @ right.T, atol=1e-4)
    assert not products[:, n_right:].any()
