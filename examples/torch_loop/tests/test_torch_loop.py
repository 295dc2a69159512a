from histobench.contract import assert_contract


def test_the_contract():
    assert_contract("method", "torch_loop")
