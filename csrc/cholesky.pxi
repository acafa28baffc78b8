# Cholesky's method on a Gram matrix (gram.pxi). The diagonal block is eliminated first, which leaves its
# Schur complement S = rest - border' diagonal^-1 border.

cdef enum:
    CROWDED_BATCH = 128  # levels whose rows of the border are nearly full, and go through the Gram tile together


cdef double factorise(double* matrix, size count, const double* diagonal, double floor) noexcept nogil:
    """In place, with the reciprocals of the pivots on the diagonal. Returns the least pivot over its `diagonal` entry.

    A column for which that is below `floor` depends on the earlier ones, as far as rounding can tell.
    Its unknown then stays at zero (Wright, 1999), as it does if its entry is zero.
    """
    cdef size top = 0, i, j
    cdef double pivot, least = 1
    cdef double* row
    while top < count:  # a few rows at a time share their reading of the rows above
        for j in range(min(top + 16, count)):
            for i in range(max(top, j), min(top + 16, count)):
                row = matrix + i * count
                pivot = row[j] - dot(row, matrix + j * count, j)
                if i > j:
                    row[j] = pivot * matrix[j * count + j]
                elif diagonal[j] > DBL_MIN:
                    least = min(least, pivot / diagonal[j])
                    row[j] = 1 / sqrt(pivot) if pivot > floor * diagonal[j] else 0
                else:
                    row[j] = least = 0
        top += 16
    return least


cdef void substitute(const double* factor, size count, double* x) noexcept nogil:
    cdef size i
    for i in range(count):
        x[i] = (x[i] - dot(factor + i * count, x, i)) * factor[i * count + i]
    for i in range(count - 1, -1, -1):
        x[i] *= factor[i * count + i]
        add_multiple(x, -x[i], factor + i * count, i)


def independent_columns(double[:, ::1] matrix, const double[::1] diagonal, double floor):
    with nogil:
        factorise(&matrix[0, 0], matrix.shape[0], &diagonal[0], floor)
    return np.diagonal(matrix) > 0


cdef class Cholesky:
    cdef Layout layout
    cdef size rest
    cdef const double* gram
    cdef double* diagonal  # with the ridge; for the eliminated levels, its reciprocal
    cdef double* factor
    cdef double* entries  # one row of the border, without its zeros
    cdef int64_t* places
    cdef double* crowded
    cdef object owned, held

    def __init__(self, pattern, size dense):
        self.layout = layout_of(pattern, dense)
        self.rest = self.layout.others + dense
        cdef size rest = self.rest, count = self.layout.levels + dense
        cdef size crowded = CROWDED_BATCH * rest if self.layout.levels else 0
        cdef double[::1] memory = np.zeros(count + rest * rest + 2 * rest + crowded + 8)
        self.owned, self.diagonal = (pattern, memory), &memory[0]
        self.factor = self.diagonal + count
        self.entries = self.factor + rest * rest
        self.places = <int64_t*>(self.entries + rest)
        self.crowded = on_cache_line(self.entries + 2 * rest)

    cdef size read_border(self, size level) noexcept nogil:
        """Fill `entries` and `places`, and count them."""
        cdef Layout layout = self.layout
        cdef size first = first_pair(layout, level), count = 0, i
        for i in range(first, first_pair(layout, level + 1)):
            self.entries[count] = self.gram[layout.pairs + i]
            self.places[count] = layout.partners[i] if layout.starts else i - first
            count += self.entries[count] != 0
        for i in range(layout.dense):
            self.entries[count + i], self.places[count + i] = self.gram[level * layout.pitch + i], layout.others + i
        return count + layout.dense

    cdef void store_rest(self) noexcept nogil:
        cdef Layout layout = self.layout
        cdef size rest = self.rest, others = layout.others, i, j
        cdef double* row
        for i in range(rest):
            row = self.factor + i * rest
            if i < others:
                memcpy(row, self.gram + layout.among + i * others, i * sizeof(double))
            else:
                for j in range(others):
                    row[j] = self.gram[(layout.eliminated + j) * layout.pitch + i - others]
                j = i - others
                memcpy(row + others, self.gram + layout.corner + j * layout.dense, j * sizeof(double))
            row[i] = self.diagonal[layout.eliminated + i]

    cdef void eliminate(self) noexcept nogil:
        cdef double factors[CROWDED_BATCH]
        cdef Table crowded = Table(self.crowded, 0, self.rest, self.rest * STRIP, False, 0, no_codes())
        cdef size level, count, i, j
        cdef double* row
        cdef double factor
        for level in range(self.layout.eliminated):
            count = self.read_border(level) if self.diagonal[level] else 0
            if 3 * count > self.rest:
                if crowded.rows == 0:
                    memset(self.crowded, 0, CROWDED_BATCH * self.rest * sizeof(double))
                    memset(factors, 0, sizeof(factors))
                row = self.crowded + offset_of(crowded.pitch, crowded.rows)
                for i in range(count):
                    row[self.places[i] * STRIP] = self.entries[i]
                factors[crowded.rows] = -self.diagonal[level]
                crowded.rows += 1
            else:
                for i in range(count):
                    row, factor = self.factor + self.places[i] * self.rest, self.entries[i] * self.diagonal[level]
                    for j in range(i + 1):
                        row[self.places[j]] -= factor * self.entries[j]
            if crowded.rows == CROWDED_BATCH or (crowded.rows and level == self.layout.eliminated - 1):
                add_dense_gram(crowded, factors, self.factor)
                crowded.rows = 0

    cdef void store_complement(self, const double* gram, double ridge) noexcept nogil:
        cdef Layout layout = self.layout
        cdef size i
        self.gram = gram
        for i in range(layout.levels + layout.dense):
            self.diagonal[i] = own_entry(layout, gram, i) + ridge * share_of(layout, i) if share_of(layout, i) else 0
            if i < layout.eliminated:
                self.diagonal[i] = 1 / self.diagonal[i] if self.diagonal[i] > DBL_MIN else 0
        self.store_rest()
        self.eliminate()

    def complement(self, const double[::1] gram):
        """A copy of S."""
        self.held = gram
        with nogil:
            self.store_complement(&gram[0], 0)
        lower = np.tril(np.asarray(<double[:self.rest, :self.rest]>self.factor)) if self.rest else np.zeros((0, 0))
        return lower + np.tril(lower, -1).T

    cpdef double factorise(self, const double[::1] gram, double ridge, double floor):
        """Of G plus `ridge` times the shares; gives the least relative pivot.

        `gram` must stay as it is while the factor is used.
        """
        cdef double least
        cdef size level
        self.held = gram
        with nogil:
            self.store_complement(&gram[0], ridge)
            least = factorise(self.factor, self.rest, self.diagonal + self.layout.eliminated, floor)
            for level in range(self.layout.eliminated):
                least = least if self.diagonal[level] else 0
        return least

    cdef void substitute(self, double* x) noexcept nogil:
        cdef size level, first = self.layout.eliminated
        for level in range(first):
            add_border(self.layout, self.gram, level, -x[level] * self.diagonal[level], x + first)
        substitute(self.factor, self.rest, x + first)
        for level in range(first):
            x[level] = (x[level] - border_dot(self.layout, self.gram, level, x + first)) * self.diagonal[level]

    def solve(self, double[::1] x):
        with nogil:
            self.substitute(&x[0])

    def selected_inverse(self, const double[:, ::1] of_complement):
        """Takahashi's equations: G^-1 where G has entries, from S^-1. There are no dense columns."""
        cdef Layout layout = self.layout
        cdef size first = layout.eliminated, level, count, i, j
        cdef double entry, own
        result = np.zeros(layout.length)
        cdef double[::1] out = result
        with nogil:
            for i in range(layout.others):
                out[(first + i) * layout.pitch] = of_complement[i, i]
                memcpy(&out[layout.among + i * layout.others], &of_complement[i, 0], i * sizeof(double))
            for level in range(first):
                count, own = self.read_border(level), 1
                for i in range(count):
                    entry = 0
                    for j in range(count):
                        entry -= of_complement[self.places[i], self.places[j]] * self.entries[j]
                    entry *= self.diagonal[level]
                    out[pair_at(layout, level, first + self.places[i])] = entry
                    own -= entry * self.entries[i]
                out[level * layout.pitch] = own * self.diagonal[level]
        return result
