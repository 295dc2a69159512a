import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import feature, measure

from histobench.api import STAIN_VECTORS, Overlaps, Setup
from histobench_plugins.blob import contours, measurements, morphology
from histobench_plugins.blob.classifiers import Classifiers
from histobench_plugins.blob.detection import calibrate, detect
from histobench_plugins.blob.options import Stages
from histobench_plugins.blob.separation import separate
from histobench_plugins.frameworks.keras_device import start_keras
from histobench_plugins.stains.macenko import estimate_stains
from scenes import CLASSES, load
from slow_tile_cnn import tissue
from stock_blob import stock_candidates, stock_stains


def discs(*circles, size=80):
    y, x = np.indices((size, size))
    return sum((x - cx) ** 2 + (y - cy) ** 2 <= radius**2 for cx, cy, radius in circles).clip(0, 1).astype(np.uint8)


def stained(haematoxylin, eosin, vectors=STAIN_VECTORS):
    return (255 * np.exp(-np.dstack([haematoxylin, eosin]) @ vectors.T)).round().astype(np.uint8)


def found_in(rgb):
    return detect(rgb, calibrate(rgb, Stages()), Stages()).candidates


def test_macenko_recovers_known_stains_in_the_right_order():
    vectors = np.array([[0.65, 0.70, 0.29], [0.20, 0.90, 0.40]]).T
    vectors /= np.linalg.norm(vectors, axis=0)
    amounts = np.random.default_rng(0).uniform(-0.3, 1.5, (2, 100, 100)).clip(0)
    found = estimate_stains(stained(*amounts, vectors)).vectors
    assert np.degrees(np.arccos((found * vectors).sum(axis=0))).max() < 1


def test_stains_agree_with_torchstains_on_real_regions(shared):
    for path in sorted((shared / "tiger/images").iterdir())[::12]:
        rgb = load(path)[::2, ::2]
        expected = stock_stains(rgb)
        expected = (
            expected
            if (STAIN_VECTORS * expected).sum() > (STAIN_VECTORS * expected[:, ::-1]).sum()
            else expected[:, ::-1]
        )
        assert np.degrees(np.arccos((estimate_stains(rgb).vectors * expected).sum(axis=0).clip(max=1))).max() < 2, (
            path.name
        )


def test_normalisation_undoes_a_change_of_stains():
    amounts = np.random.default_rng(0).uniform(-0.3, 1.5, (2, 100, 100)).clip(0)
    other = np.array([[0.65, 0.70, 0.29], [0.20, 0.90, 0.40]]).T * [1.3, 0.8]
    images = [stained(*amounts), stained(*amounts, other)]
    one, two = (estimate_stains(rgb).normalised(rgb).astype(int) for rgb in images)
    assert np.abs(one - two).mean() < 1.5 < np.abs(images[0] - images[1].astype(int)).mean() / 5


def test_contours_keep_touching_nuclei_apart_and_do_not_depend_on_earlier_calls():
    start = (discs((30, 40, 5)) + 2 * discs((50, 40, 5))).astype(np.int32)
    stopping = contours.edge_stopping(morphology.smoothed(discs((30, 40, 11), (50, 40, 11)).astype(np.float32), 3), 0.1)
    first, *again = (contours.evolved(start, stopping, 9) for _ in range(3))
    assert all(np.array_equal(first, each) for each in again)
    assert (first[40, 30], first[40, 50]) == (1, 2) and np.count_nonzero(first) > 2 * np.count_nonzero(start)


@pytest.mark.parametrize("eosin", [0, 0.6, np.random.default_rng(0).uniform(0.2, 1.2, (80, 80))])
def test_glass_and_eosin_alone_hold_no_nuclei(eosin):
    assert not len(found_in(stained(np.zeros((80, 80)), np.zeros((80, 80)) + eosin)).ids)


def test_touching_nuclei_are_found_apart_and_specks_are_not():
    nuclei = discs((20, 20, 7), (33, 20, 7), (55, 55, 8), (20, 60, 1))
    found = found_in(stained(1.5 * nuclei, 0.4 * (1 - nuclei)))
    assert np.abs(np.array(sorted(found.centres.tolist())) - [[20, 20], [33, 20], [55, 55]]).max() <= 1
    assert found.features[-1, 2] == pytest.approx(np.pi * 4**2, rel=0.15)


def test_morphology_agrees_with_scipy():
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(80, 80)), 2) > 0
    small, large = discs((1, 1, 1), size=3), discs((2, 2, 2), size=5)
    expected = ndimage.binary_dilation(ndimage.binary_erosion(mask, small), large)
    expected = ndimage.binary_closing(ndimage.binary_opening(expected, large), small)
    assert np.array_equal(morphology.cleaned(mask.view(np.uint8), 1, 2, 2, 1)[9:-9, 9:-9], expected[9:-9, 9:-9])


def test_components_with_one_seed_each_are_the_connected_components():
    mask = discs((15, 15, 6), (30, 15, 6), (50, 50, 9))
    assert np.array_equal(morphology.components(mask, morphology.depth(mask, 20), 6, 20), ndimage.label(mask)[0])


@pytest.mark.parametrize("start_radius", [9, 15])
def test_a_contour_settles_on_the_edge_from_either_side(start_radius):
    nucleus = discs((40, 40, 12))
    stopping = contours.edge_stopping(morphology.smoothed(nucleus.astype(np.float32), 2), 0.1)
    found = contours.evolved(discs((40, 40, start_radius)).astype(np.int32), stopping, 8)
    assert (found & nucleus).sum() / (found | nucleus).sum() > 0.85


def test_blobness_agrees_with_scikit_images_hessian():
    image = cv2.GaussianBlur(discs((25, 25, 6), (50, 55, 9)).astype(np.float32), (0, 0), 1)
    hessian = feature.hessian_matrix(image, 4, mode="mirror", use_gaussian_derivatives=False)
    small, large = -16 * feature.hessian_matrix_eigvals(hessian)
    expected = np.where(small > 0, small**2 / large.clip(1e-9), 0)
    assert np.abs(measurements.blobness(morphology.smoothed(image, 4), 4) - expected).max() < 0.06 * expected.max()


def test_the_compiled_separation_and_cell_means_equal_plain_arrays():
    rng = np.random.default_rng(0)
    rgb, labels = rng.integers(1, 256, (300, 24, 3), np.uint8), rng.integers(0, 2, (300, 24), np.int32)
    amounts = separate(rgb, stains := estimate_stains(rgb))
    assert np.allclose(np.dstack(amounts), -np.log(rgb / 255) @ stains.unmixing.T, atol=1e-5)
    (h, e), free = amounts.clip(-0.5, 2), labels == 0
    expected = np.dstack([free, free * h, free * e, h + e < 0.15]).reshape(50, 6, 4, 6, 4).mean(axis=(1, 3))
    assert np.allclose(measurements.between_nuclei(labels, *amounts, 6), expected, atol=1e-5)


def test_it_finds_the_nuclei_that_the_stock_calls_find():
    rgb = tissue(384)
    ours = detect(rgb, calibrate(rgb, Stages()), Stages()).labels
    overlaps = Overlaps.of([(stock_candidates(rgb)[0], ours)])
    assert len(overlaps.matched_iou) / overlaps.pq_terms[1] > 0.7


def test_measurements_agree_with_regionprops():
    rng = np.random.default_rng(0)
    labels = ndimage.label(np.pad(ndimage.gaussian_filter(rng.normal(size=(80, 80)), 2) > 0.08, 1))[0]
    h, e, blobs = rng.random((3, 82, 82), np.float32)
    found = measurements.measure(labels, h, e, blobs, 0.5)
    regions = measure.regionprops(labels, np.dstack([h, e, blobs]))
    columns = dict(zip(measurements.OWN_FEATURES, found.features.T, strict=True))
    assert np.abs(found.centres - [each.centroid[::-1] for each in regions]).max() <= 0.5
    assert np.allclose(columns["area_um2"], [each.area / 4 for each in regions])
    assert np.allclose(columns["blobness_max"], [each.intensity_max[2] for each in regions])
    assert np.allclose(columns["haematoxylin_std"], [each.intensity_std[0] for each in regions], atol=1e-5)
    means = np.column_stack([columns[name] for name in ("haematoxylin_mean", "eosin_mean", "blobness_mean")])
    assert np.allclose(means, [each.intensity_mean for each in regions], atol=1e-5)


def test_the_classifier_in_numpy_equals_keras_and_the_filter_overrules_it():
    start_keras(Setup("regions", CLASSES, "cpu"))
    from histobench_plugins.blob.learning import build_classifier

    classifier = build_classifier(5)
    assert [type(layer).__name__ for layer in classifier.layers].count("Dense") == 5 and len(classifier.layers) == 8
    features = np.random.default_rng(0).normal(size=(50, 5))
    models = Classifiers(
        np.zeros(5), np.ones(5), np.array([1.0, 0, 0, 0]), np.zeros(1), tuple(classifier.get_weights())
    )
    expected = classifier.predict(features, verbose=0)[:, 1] * (features[:, 0] >= 0)
    assert np.allclose(models.scores(features)[:, 0], expected, atol=1e-5)
