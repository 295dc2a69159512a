from histobench.contract import assert_contract


def test_it_keeps_the_contract():
    assert_contract("metric", "matthews")
