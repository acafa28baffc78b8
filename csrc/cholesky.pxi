# Cholesky's method on a Gram matrix (gram.pxi). The diagonal block is eliminated first, which leaves its
# Schur complement S = rest - border' diagonal^-1 border.
#
# A row of weight q that outweighs the rest of its level would first add q x x' to S and then take nearly all of it
# away again, with S's digits. Such a leading row can be left out of the Gram matrix. If the level's other rows have
# the diagonal entry D and the border b, it then adds (q D x x' - q x b' - q b x' - b b') / (D + q),
# which does not cancel.

cdef enum:
    CROWDED_BATCH = 128  # levels whose rows of the border are nearly full, and go through the Gram tile together


# A pivot is still held against this share of the leaders' weight. A long step along a direction in which the loss is
# level would shake those rows by its rounding, times their weight.
cdef double LEADING_SHARE = 1e-9


cdef struct Leaders:
    Table table
    const int64_t* rows  # at most one for each eliminated level
    size count
    const double* factors  # by row


cdef inline Leaders no_leaders() noexcept nogil:
    return Leaders(Table(NULL, 0, 0, 0, False, 0, no_codes()), NULL, 0, NULL)


cdef inline double leading_weight(Leaders leaders, size i) noexcept nogil:
    """What the row adds to its level's diagonal entry."""
    cdef Codes codes = codes_at(leaders.table.codes, leaders.rows[i])
    return leaders.factors[leaders.rows[i]] * (codes.scales[0] * codes.scales[0] if codes.scales else 1)


cdef double factorise(double* matrix, size count, const double* diagonal, double floor, int64_t* firsts) noexcept nogil:
    """In place, with the reciprocals of the pivots on the diagonal. Returns the least pivot over its `diagonal` entry.

    A column for which that is below `floor` depends on the earlier ones, as far as rounding can tell.
    Its unknown then stays at zero (Wright, 1999), as it does if its entry is zero.

    The zeros that begin a row stay, so they are skipped: a slope beside its own category leaves little else.
    `firsts` is room for where they end.
    """
    cdef size top = 0, first, i, j
    cdef double pivot, least = 1
    cdef double* row
    for i in range(count):
        first = 0
        while first < i and matrix[i * count + first] == 0:
            first += 1
        firsts[i] = first
    while top < count:  # a few rows at a time share their reading of the rows above
        for j in range(min(top + 16, count)):
            for i in range(max(top, j), min(top + 16, count)):
                row, first = matrix + i * count, max(firsts[i], firsts[j])
                if first > j:
                    continue
                pivot = row[j] - dot(row + first, matrix + j * count + first, j - first)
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
    cdef int64_t[::1] firsts = np.empty(matrix.shape[0], np.int64)
    with nogil:
        factorise(&matrix[0, 0], matrix.shape[0], &diagonal[0], floor, &firsts[0])
    return np.diagonal(matrix) > 0


cdef class Cholesky:
    cdef Layout layout
    cdef size rest
    cdef const double* gram
    cdef double* diagonal  # with the ridge; for the eliminated levels, its reciprocal
    cdef double* factor
    cdef double* entries  # one row of the border, without its zeros
    cdef int64_t* places
    cdef double* leader  # a leading row's entries, and their places
    cdef int64_t* leader_places
    cdef double* crowded
    cdef object owned, held

    def __init__(self, pattern, size dense):
        self.layout = layout_of(pattern, dense)
        self.rest = self.layout.others + dense
        cdef size rest = self.rest, count = self.layout.levels + dense
        cdef size crowded = CROWDED_BATCH * rest if self.layout.levels else 0
        cdef double[::1] memory = np.zeros(count + rest * rest + 4 * rest + crowded + 8)
        self.owned, self.diagonal = (pattern, memory), &memory[0]
        self.factor = self.diagonal + count
        self.entries = self.factor + rest * rest
        self.places = <int64_t*>(self.entries + rest)
        self.leader, self.leader_places = self.entries + 2 * rest, <int64_t*>(self.entries + 3 * rest)
        self.crowded = on_cache_line(self.entries + 4 * rest)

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

    cdef size read_leader(self, Table table, size row) noexcept nogil:
        """Fill `leader` and `leader_places` with the row over its own level's scale, and count them."""
        cdef Codes codes = codes_at(table.codes, row)
        cdef size others = codes.categories - 1, i
        cdef double per_scale = 1 / codes.scales[0] if codes.scales else 1
        for i in range(others):
            self.leader[i] = per_scale * codes.scales[(i + 1) * STRIP] if codes.scales else 1
            self.leader_places[i] = code_of(codes, (i + 1) * STRIP) - self.layout.eliminated
        for i in range(self.layout.dense):
            self.leader[others + i] = per_scale * row_at(table, row)[i * STRIP]
            self.leader_places[others + i] = self.layout.others + i
        return others + self.layout.dense

    cdef void add_leader(self, Table table, size row, double q) noexcept nogil:
        """All of its part in S but that of b b'."""
        cdef size level = code_of(codes_at(table.codes, row), 0), count = self.read_border(level), i, j, a, b
        cdef double own = 1 / self.diagonal[level] if self.diagonal[level] else 0, share = q / (own + q), x
        cdef double* sizes = self.diagonal + self.layout.eliminated
        for i in range(self.read_leader(table, row)):
            a, x = self.leader_places[i], share * self.leader[i]
            for j in range(i + 1):
                self.factor[a * self.rest + self.leader_places[j]] += x * own * self.leader[j]
            for j in range(count):
                b = self.places[j]
                self.factor[max(a, b) * self.rest + min(a, b)] -= x * self.entries[j] * (1 + (a == b))
            if sizes[a]:
                sizes[a] += (x * own + LEADING_SHARE * q * self.leader[i]) * self.leader[i]
        self.diagonal[level] = 1 / (own + q)

    cdef void add_to_border(self, double* gram, Table table, size row, double q) noexcept nogil:
        cdef Layout layout = self.layout
        cdef size level = code_of(codes_at(table.codes, row), 0), i, place
        for i in range(self.read_leader(table, row)):
            place = self.leader_places[i]
            if place < layout.others:
                gram[pair_at(layout, level, layout.eliminated + place)] += q * self.leader[i]
            else:
                gram[level * layout.pitch + place - layout.others] += q * self.leader[i]

    cdef void store_complement(self, const double* gram, double ridge, Leaders leaders) noexcept nogil:
        cdef Layout layout = self.layout
        cdef size i
        self.gram = gram
        for i in range(layout.levels + layout.dense):
            self.diagonal[i] = own_entry(layout, gram, i) + ridge * share_of(layout, i) if share_of(layout, i) else 0
            if i < layout.eliminated:
                self.diagonal[i] = 1 / self.diagonal[i] if self.diagonal[i] > DBL_MIN else 0
        self.store_rest()
        for i in range(leaders.count):
            self.add_leader(leaders.table, leaders.rows[i], leading_weight(leaders, i))
        self.eliminate()

    def complement(self, const double[::1] gram):
        """A copy of S."""
        self.held = gram
        with nogil:
            self.store_complement(&gram[0], 0, no_leaders())
        lower = np.tril(np.asarray(<double[:self.rest, :self.rest]>self.factor)) if self.rest else np.zeros((0, 0))
        return lower + np.tril(lower, -1).T

    cdef double factorise_with(self, double[::1] gram, double ridge, double floor, Leaders leaders):
        """The leaders, whose levels must move, are left out of `gram`, and this adds them to its border."""
        cdef double least
        cdef size i
        self.held = gram
        with nogil:
            self.store_complement(&gram[0], ridge, leaders)
            for i in range(leaders.count):
                self.add_to_border(&gram[0], leaders.table, leaders.rows[i], leading_weight(leaders, i))
            least = factorise(self.factor, self.rest, self.diagonal + self.layout.eliminated, floor, self.places)
            for i in range(self.layout.eliminated):
                least = least if self.diagonal[i] else 0
        return least

    def factorise(self, double[::1] gram, double ridge, double floor):
        """Of G plus `ridge` times the shares; gives the least relative pivot. The factor keeps using `gram`."""
        return self.factorise_with(gram, ridge, floor, no_leaders())

    cdef inline bint is_led_by(self, size level, double q) noexcept nogil:
        """Whether a row of this weight outweighs all the others of its eliminated level, as it was factorised."""
        return q * self.diagonal[level] > 0.75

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
