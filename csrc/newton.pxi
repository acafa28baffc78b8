# One step's sums for Newton's method on a smoothed loss, which finds the anchor where levels move
# (solvers/newton.py). With h a row's leverage and m an ordinary miss:
#
# - Its slope is the loss's mean slope over a span of m sqrt(h) either way: about the error of its prediction.
# - Its curvature is the mean over a wider span, which makes the sum a kernel estimate of the density at a kink.
# - Where that estimate cannot be trusted, for a rare level or a far miss, it gives way to the curvature of
#   iteratively reweighted least squares, slope / miss, whose steps are short but sure.

cdef double CURVATURE_SPAN = 0.4  # ordinary misses
cdef double FAR_MISS = 4  # likewise
cdef double RARE_LEVERAGE = 1.0 / 16


cdef inline void store_smoothed(
    int shape, Loss loss, size rows, double miss, double per_row, double* slopes, double* curvatures,
    const double* weights
) noexcept nogil:
    """`slopes` comes with the misses, and `curvatures` with the squared lengths."""
    cdef vec zero = splat(0), half = splat(0.5), r, root, near, wide, slope, curvature, doubt, far
    cdef size row = 0
    loss.shape = shape
    while row < STRIP * strip_count(rows):
        r, root = load(slopes + row), vsqrt(vfma(load(curvatures + row), splat(per_row), splat(1e-12)))
        near = splat(miss) * root
        wide = vmax(splat(CURVATURE_SPAN * miss), near + near)
        near = vmax(near, splat(1e-9) * vabs(r))  # or else the difference below would cancel
        slope = half * (local(loss, r + near, zero).value - local(loss, r - near, zero).value) / near
        curvature = half * (local(loss, r + wide, zero).slope - local(loss, r - wide, zero).slope) / wide
        far = r * splat(1 / (FAR_MISS * miss))
        doubt = vmin(vfma(far, far, root * splat(1 / sqrt(RARE_LEVERAGE))), splat(1))
        store(slopes + row, load(weights + row) * slope)
        store(curvatures + row, load(weights + row) * vmax(curvature, doubt * vabs(slope) / (vabs(r) + wide)))
        row += LANES


def smoothed_sums(block, loss, const double[::1] weights, basis, double miss, double per_row):
    cdef Table table = table_of(block), batch, projected
    cdef Loss settings = loss_of(loss)
    cdef Metric metric = metric_of(basis)
    cdef Layout layout = layout_of(basis.pattern, metric.dense)
    cdef size step = min(gram_rows(metric.dense), batch_rows(table)), start = 0, j
    cdef double importance[BATCH]
    cdef double slopes[BATCH]
    cdef double curvatures[BATCH]
    cdef double[::1] scratch = room_for_orthonormal_rows(table, metric, step)
    result = zeros_on_cache_line(layout.length + layout.levels + metric.dense)
    cdef double[::1] out = result
    with nogil:
        while start < table.rows:
            batch = rows_from(table, start, step)
            plain_misses(batch, &weights[0], step, slopes)
            projected = orthonormal_rows(batch, metric, on_cache_line(&scratch[0]), curvatures)
            store_row_weights(batch, importance)
            if settings.shape == TWO_SLOPES:
                store_smoothed(TWO_SLOPES, settings, batch.rows, miss, per_row, slopes, curvatures, importance)
            elif settings.shape == ABSOLUTE:
                store_smoothed(ABSOLUTE, settings, batch.rows, miss, per_row, slopes, curvatures, importance)
            else:
                store_smoothed(settings.shape, settings, batch.rows, miss, per_row, slopes, curvatures, importance)
            add_gram(projected, layout, curvatures, &out[0])
            add_by_level(projected, slopes, False, False, &out[layout.length], 1)
            for j in range(metric.dense):
                out[layout.length + layout.levels + j] += column_dot(projected, j, 0, False, slopes)
            start += step
    return result
