from histobench_plugins.tile_cnn.compiled import one_pass
from histobench_plugins.tile_cnn.sliding import window_scores
from slow_tile_cnn import tissue, trained_network, windows


def test_one_pass_against_keras_predict(against):
    network, rgb = trained_network(), tissue(2048)
    from histobench_plugins.tile_cnn.network import folded

    layers, tiles = folded(network), windows(rgb, 32).reshape(-1, 128, 128, 3)
    ratio = against(
        "Tile CNN, 2,048 px at step 32, against Keras predict",
        lambda: window_scores(one_pass, layers, rgb, 32),
        lambda: network.predict(tiles, batch_size=64, verbose=0),
    )
    assert ratio >= 12
