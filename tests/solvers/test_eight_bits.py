import numpy as np
import pytest

from dfuzzy.solvers.eight_bits import dequantize_products, quantize_rows


@pytest.mark.parametrize(("byte", "product"), [("i1", "i4"), ("u1", "f4")])
@pytest.mark.parametrize("width", [5, 48, 70])
def test_rows_keep_half_a_step_on_their_own_scales_and_products_are_exact(width, byte, product):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(4, width)) * [[1], [1e6], [1e-6], [0]]).astype("f4")
    gains = rng.uniform(0.5, 2, width).astype("f4")
    codes, scales = np.empty(rows.shape, byte), np.empty((4, 2), "f4")
    quantize_rows(rows, gains, codes, scales)
    rounded = codes * scales[:, :1].astype(float) + scales[:, 1:]
    assert (np.abs(rounded - rows * gains) <= 0.501 * scales[:, :1]).all()
    assert np.ptp(codes[:3].astype(int), axis=1).tolist() == [255] * 3

    weights = rng.integers(-127, 128, (width, 3), "i4")
    steps, bias = rng.uniform(size=(2, 3)).astype("f4")
    products = (codes @ weights).astype(product)
    dequantize_products(products, scales, steps, (weights.sum(axis=0) * steps).astype("f4"), bias)
    np.testing.assert_allclose(products.view("f4"), rounded @ weights * steps + bias, rtol=1e-3)
