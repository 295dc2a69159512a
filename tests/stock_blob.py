"""The blob pipeline in stock torchstain and scikit-image calls: the reference of its tests and its benchmark."""

import numpy as np
from scipy import ndimage
from skimage import feature, filters, measure, morphology, segmentation
from torchstain.numpy.normalizers import NumpyMacenkoNormalizer

WHITE = 256  # torchstain's density is −ln((I + 1) / white), so this makes its β the same cut as ours


def stock_stains(rgb):
    normaliser = NumpyMacenkoNormalizer()
    normaliser.fit(rgb, Io=WHITE)
    return normaliser.HERef


def stock_candidates(rgb, mpp=0.5):
    """Labels, and each one's measurements, with the stages' default sizes."""
    _, coloured, _ = NumpyMacenkoNormalizer().normalize(rgb, Io=WHITE)
    haematoxylin = -np.log((coloured[..., 1] + 1.0) / WHITE)
    smooth = filters.gaussian(haematoxylin, 0.6 / mpp)
    mask = smooth > filters.threshold_otsu(smooth)
    for operation, radius_um in (
        (morphology.erosion, 0.5),
        (morphology.dilation, 0.5),
        (morphology.opening, 1),
        (morphology.closing, 0.5),
    ):
        mask = operation(mask, morphology.disk(round(radius_um / mpp)))
    sigma = 2 / mpp
    relief = -(sigma**2) * ndimage.gaussian_laplace(haematoxylin, sigma) + 0.1 * mpp * ndimage.distance_transform_edt(
        mask
    )
    peaks = feature.peak_local_max(relief * mask, min_distance=round(3 / mpp), threshold_abs=1e-6)
    seeds = np.zeros(mask.shape, int)
    seeds[tuple(peaks.T)] = np.arange(len(peaks)) + 1
    stopping = segmentation.inverse_gaussian_gradient(smooth)
    outlined = segmentation.morphological_geodesic_active_contour(stopping, 2, mask)
    labels = segmentation.watershed(-relief, seeds, mask=outlined)
    hessian = feature.hessian_matrix(haematoxylin, sigma, use_gaussian_derivatives=False)
    small, large = -(sigma**2) * feature.hessian_matrix_eigvals(hessian)
    blobness = np.where(small > 0, small**2 / large.clip(1e-9), 0)
    measured = ["centroid", "area", "eccentricity", "intensity_mean", "intensity_max", "intensity_std"]
    return labels, measure.regionprops_table(labels, np.dstack([blobness, haematoxylin]), measured)
