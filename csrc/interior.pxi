# Mehrotra's predictor-corrector method (1992), for `solvers/interior.py`. It minimises
#
#     linear' z + z' hessian z / 2 + the sum, over rows and terms, of max over L <= a <= U of (a t - c a^2 / 2)
#
# where t is the row's miss from the term's knot. A kink has c = 0. An infinite L or U makes the term an
# inequality, or a bend without an end. With slacks p and q for the bounds on the multiplier a, it follows
#
#     t - c a = p - q,    p (U - a) = q (a - L) = mu,    X' a + linear + hessian z = 0
#
# as mu falls to zero. Eliminating a, p and q leaves (X' diag(d) X + hessian) dz = X' (d e) - imbalance, with
# 1 / d = c + p / (U - a) + q / (a - L). The rows are met only in X w, X' v and X' diag(d) X.
#
# An iteration is three passes, each followed by a step on their sums. A pass takes any run of the rows.

# Among thousands of rows, some few always block a long step. A bold step goes this far all the same, and
# only those rows stop short, as in the method of Chan, Golub and Mulet (1999).
cdef double BOLD_STEP = 0.7

# A proximal term changes the steps but not where they end. This one, times the multipliers' total size, keeps
# rounding from being chased along directions in which the loss is level.
cdef double DAMPING = 1e-13


cdef struct Slot:  # one term of a vector of rows
    vec a
    vec below  # a - L and U - a, kept apart so that they stay accurate near zero
    vec above
    vec q
    vec p
    vec c
    vec unmet  # t - c a - p + q
    vec share  # the row's weight over the one that it is followed with, which is at least its `least_weights`
    vec d
    vec da
    vec dq
    vec dp


cdef struct Range:  # a term, for a row of weight 1
    double knot
    double low
    double high
    double c
    bint is_kink
    bint has_low
    bint has_high


cdef class InteriorPoint:
    cdef Table table
    cdef Slot* slots
    cdef Range* ranges
    cdef const double* weights
    cdef const double* blurs
    cdef double* z
    cdef double* dz
    cdef double* linear
    cdef const double* hessian
    cdef Layout layout
    cdef Cholesky factor
    cdef double[::1] stiffness  # if `finds_leaders`: each row's d, and whether it leads its level (cholesky.pxi)
    cdef double[::1] follows
    cdef int64_t[::1] leaders
    cdef size leader_count
    cdef double* imbalance
    cdef double* right_side
    cdef size count, terms, padded, restart_count
    cdef double unit, force, pairs, total_weight, start_mu, target, second_order, kept, primal_step, dual_step
    cdef bint finds_leaders, is_fresh, is_linear, is_boxed
    cdef double proximal_c  # if not 0, a kink's c is a proximal term on its multiplier, of at least this size
    cdef object owned
    cdef readonly double mu, infeasibility, mean_multiplier

    def __init__(
        self, block, pattern, terms, const double[:, ::1] weights, const double[::1] blurs, const double[::1] linear,
        hessian, double unit, double slope_unit, double weight_unit, double mu, bint finds_leaders,
        const double[::1] least_weights, double proximal_c
    ):
        self.table, self.terms, self.padded = table_of(block), weights.shape[0], weights.shape[1]
        self.layout, self.factor = layout_of(pattern, self.table.features), Cholesky(pattern, self.table.features)
        self.count, self.unit, self.force = self.layout.levels + self.layout.dense, unit, slope_unit * weight_unit
        cdef size count = self.count, slots = self.terms * self.padded, i, k
        cdef double weight
        cdef vec shares
        cdef double[::1] small = np.zeros(5 * count + self.terms * (sizeof(Range) // 8))
        cdef double[::1] large = np.empty(slots * (1 + sizeof(Slot) // sizeof(vec)) + 8)
        hessian = None if hessian is None else hessian / self.force * unit
        self.owned, self.z = (block, blurs, small, large, hessian), &small[0]
        self.blurs, self.hessian = &blurs[0], first_or_null(hessian)
        self.dz, self.linear, self.imbalance = self.z + count, self.z + 2 * count, self.z + 3 * count
        self.right_side, self.ranges = self.z + 4 * count, <Range*>(self.z + 5 * count)
        self.weights, self.slots = &large[0], <Slot*>on_cache_line(&large[slots])
        self.is_linear, self.total_weight, self.pairs = hessian is None, 0, 0
        for k, (kind, knot, low, high, curvature) in enumerate(terms):
            self.ranges[k] = Range(
                knot, curvature * low / slope_unit, curvature * high / slope_unit,
                0 if kind == KINK else slope_unit / curvature / unit, kind == KINK, low > -INFINITY, high < INFINITY
            )
            self.is_linear &= kind == KINK
            self.pairs += self.padded * (self.ranges[k].has_low + self.ranges[k].has_high)
            for i in range(self.padded):  # padding takes part too, as weightless rows of zeros
                weight = weights[k, i] / weight_unit
                large[k * self.padded + i] = max(weight, least_weights[i])
                self.total_weight += weight
            for i in range(self.padded // LANES):
                shares = load(&weights[k, i * LANES]) / (splat(weight_unit) * load(&least_weights[i * LANES]))
                self.slot(i * LANES, k).share = vmin(shares, splat(1))
        self.proximal_c = proximal_c
        self.is_boxed = all([(term.low > -INFINITY) == (term.high < INFINITY) for term in terms])
        for i in range(count):
            self.linear[i] = linear[i] / self.force
        self.start_mu, self.is_fresh = mu, True
        self.finds_leaders = finds_leaders
        if finds_leaders:
            self.stiffness, self.follows = np.empty(self.padded), np.ones(self.padded)
            self.leaders = np.empty(self.layout.eliminated, np.int64)

    cdef inline Slot* slot(self, size row, size term) noexcept nogil:
        return self.slots + <size>(<size_t>row // LANES) * self.terms + term

    cdef void start(self, size row, size k) noexcept nogil:
        """Put the slot near the central path for z = 0."""
        cdef Slot* s = self.slot(row, k)
        cdef Range r = self.ranges[k]
        cdef vec zero = splat(0), one = splat(1), mu = splat(self.start_mu), margin, excess
        cdef vec weight = load(self.weights + k * self.padded + row)
        cdef vec low = splat(r.low) * weight, high = splat(r.high) * weight
        cdef vec t = (-load(row_at(self.table, row) + self.table.features * STRIP) - splat(r.knot)) / splat(self.unit)
        # Further out than this, a straight side of the loss is the same problem.
        t = clip(t, -1e30 if r.has_low else -INFINITY, 1e30 if r.has_high else INFINITY)
        t = choose(is_live(self.table.rows, row), t, -one)
        if r.is_kink and not r.has_high:  # a weight cannot shrink an infinite slope, so put the row out of its reach
            t = choose(less(zero, s.share), t, splat(-1e30))
        if r.is_kink:  # rounded off over the miss's rounding, or else masses of ties would be told apart by it
            s.c = vmin(load(self.blurs + row) / splat(self.unit), splat(1e-3)) / (high - low)
            s.c = vmax(s.c, splat(self.proximal_c) / weight)
            s.a = by_sign(t, low, high if r.has_high else low)
        else:
            s.c = splat(r.c) / weight
            s.a = vmin(vmax(t / s.c, low), high)
        margin = (vabs(t) if r.is_kink else vabs(t - s.c * s.a) + vsqrt(mu * s.c)) + (mu + mu) / (high - low)
        margin = mu / (margin if not r.is_kink or (r.has_low and r.has_high) else margin + one)
        s.below = vmin(vmax(s.a - low, margin), high - low - margin) if r.has_low else one
        s.above = vmin(vmax(high - s.a, margin), high - low - margin) if r.has_high else one
        s.a = vmin(vmax(s.a, low + margin), high - margin)
        s.q, s.p = mu / s.below if r.has_low else zero, mu / s.above if r.has_high else zero
        excess, s.unmet = t - s.c * s.a - s.p + s.q, zero
        if r.has_high:
            s.p += vmax(excess, zero)
        else:
            s.unmet += vmax(excess, zero)
        if r.has_low:
            s.q -= vmin(excess, zero)
        else:
            s.unmet += vmin(excess, zero)
        if r.is_kink and self.proximal_c:
            s.unmet += s.c * s.a

    cdef inline void take_step(self, Slot* s, const Range* r) noexcept nogil:
        """A slot that the step would carry past a bound stops short of it."""
        cdef vec zero = splat(0), primal_step = splat(self.primal_step), kept = splat(self.kept)
        cdef vec wanted = splat(self.dual_step) * s.da, step = wanted, lift = zero, q = s.q, p = s.p
        s.q, s.p, s.unmet = vfma(primal_step, s.dq, q), vfma(primal_step, s.dp, p), s.unmet - primal_step * s.unmet
        if r.has_low:
            step, lift = vmax(step, (kept - splat(1)) * s.below), vmax(lift, kept * q - s.q)
        if r.has_high:
            step, lift = vmin(step, (splat(1) - kept) * s.above), vmax(lift, kept * p - s.p)
        s.a, s.unmet = s.a + step, vfma(s.c, wanted if r.is_kink and self.proximal_c else wanted - step, s.unmet)
        if r.has_low:  # lifting both slacks alike leaves their difference, and so the row's equation, as it is
            s.below, s.q = s.below + step, vmax(s.q + lift, kept * q)
        if r.has_high:
            s.above, s.p = s.above - step, vmax(s.p + lift, kept * p)

    cdef inline void add_sums(self, Table batch, const double* v, const double* u, double* out) noexcept nogil:
        """X' v, and after it X' u."""
        cdef size levels = self.layout.levels, j
        add_by_level(batch, v, False, False, out, 1)
        add_by_level(batch, u, False, False, out + self.count, 1)
        for j in range(self.layout.dense):
            out[levels + j] += column_dot(batch, j, 0, False, v)
            out[self.count + levels + j] += column_dot(batch, j, 0, False, u)

    def weigh(self, block):
        """Take the last step.

        Gives the Gram matrix; the sums of the products, of |a| and of what is unmet; then X' a and X' (d e).
        """
        cdef size first = block.ids.start, stop = first + block.rows, count = self.count, row, k
        result = zeros_on_cache_line(self.layout.length + 3 + 2 * count)
        cdef double[::1] gram = result
        cdef double* out = &gram[self.layout.length]
        cdef double stiffness[BATCH]
        cdef double multipliers[BATCH]
        cdef double pulls[BATCH]
        cdef vec zero = splat(0), products = zero, sizes = zero, unmet = zero, d, a, pull, both
        cdef Table batch
        cdef Slot* s
        with nogil:
            while first < stop:
                batch, row = rows_from(self.table, first, min(gram_rows(self.layout.dense), stop - first)), 0
                while row < STRIP * strip_count(batch.rows):
                    d = a = pull = zero
                    for k in range(self.terms):
                        s = self.slot(first + row, k)
                        if self.is_fresh:
                            self.start(first + row, k)
                        else:
                            self.take_step(s, self.ranges + k)
                        both, unmet = s.below * s.above, unmet + vabs(s.unmet)
                        s.d = both / (s.c * both + s.p * s.below + s.q * s.above)
                        products += s.q * s.below + s.p * s.above
                        d, a, sizes = vfma(s.share, s.d, d), vfma(s.share, s.a, a), vfma(s.share, vabs(s.a), sizes)
                        pull = vfma(s.share * s.d, s.q - s.p - s.unmet, pull)
                    if self.finds_leaders:
                        store(&self.stiffness[first + row], d)
                        d *= load(&self.follows[first + row])
                    store(stiffness + row, d)
                    store(multipliers + row, a)
                    store(pulls + row, pull)
                    row += LANES
                self.add_sums(batch, multipliers, pulls, out + 3)
                add_gram(batch, self.layout, stiffness, &gram[0])
                first += batch.rows
        out[0], out[1], out[2] = lane_sum(products), lane_sum(sizes), lane_sum(unmet)
        return result

    def assess(self, double[::1] gram):
        """Factorise the normal equations, and see how far the point is from the solution. Keeps the array."""
        cdef const double* sums = &gram[self.layout.length]
        cdef size count = self.count, j
        cdef double squares = 0
        cdef Leaders leaders = no_leaders()
        self.mu, self.mean_multiplier = sums[0] / max(self.pairs, 1), sums[1] / self.total_weight
        with nogil:
            for j in range(count):
                self.imbalance[j] = sums[3 + j] + self.linear[j]
            if self.hessian:
                add_product(self.layout, self.hessian, self.z, self.imbalance)
                add_multiple(&gram[0], 1, self.hessian, self.layout.length)
            for j in range(count):
                self.right_side[j] = sums[3 + count + j] - self.imbalance[j]
                if share_of(self.layout, j):
                    squares += self.imbalance[j] * self.imbalance[j] / share_of(self.layout, j)
        if self.finds_leaders:
            leaders = Leaders(self.table, &self.leaders[0], self.leader_count, &self.stiffness[0])
        self.factor.factorise_with(gram, DAMPING * sums[1], 1e-13, leaders)
        if self.finds_leaders:
            self.choose_leaders()
        self.infeasibility = sqrt(squares) / (sums[1] + 1e-14 * self.total_weight) + sums[2] / self.padded

    cdef void choose_leaders(self) noexcept nogil:
        """For the next iteration. A row comes to lead its level long before that would cost digits."""
        cdef Codes codes
        cdef size row
        cdef double scale
        cdef bint is_leader
        self.leader_count = 0
        for row in range(self.table.rows):
            codes = codes_at(self.table.codes, row)
            scale = codes.scales[0] if codes.scales else 1
            self.follows[row] = 1
            is_leader = self.factor.is_led_by(code_of(codes, 0), self.stiffness[row] * scale * scale)
            if is_leader and self.leader_count < self.layout.eliminated:
                self.follows[row], self.leaders[self.leader_count] = 0, row
                self.leader_count += 1

    def restarts(self):
        """Raise the first mu, and say so, if the gap is less than the gain that Newton's method foresees."""
        if not (self.is_fresh and self.pairs) or self.restart_count == 4:
            return False
        memcpy(self.dz, self.imbalance, self.count * sizeof(double))
        self.factor.substitute(self.dz)
        cdef double gain = dot(self.dz, self.imbalance, self.count)
        if not gain > 4 * self.start_mu * self.pairs:
            return False
        self.start_mu, self.restart_count = min(gain / self.pairs, 1e12 * self.start_mu), self.restart_count + 1
        return True

    def aim(self):
        """Find the affine direction."""
        memcpy(self.dz, self.right_side, self.count * sizeof(double))
        self.factor.substitute(self.dz)
        self.is_fresh = False

    cdef void store_moves(self, Table batch, double* moves) noexcept nogil:
        """X dz."""
        cdef vec sums[STRIP_VECTORS]
        cdef const double* dense = self.dz + self.layout.levels
        cdef size strip, j, v
        for strip in range(strip_count(batch.rows)):
            for v in range(STRIP_VECTORS):
                sums[v] = splat(0)
            for j in range(batch.features):
                for v in range(STRIP_VECTORS):
                    sums[v] = vfma(
                        splat(dense[j]), load(batch.data + strip * batch.pitch + j * STRIP + v * LANES), sums[v]
                    )
            add_level_terms(codes_at(batch.codes, strip * STRIP), self.dz, STRIP_VECTORS, False, sums, NULL)
            for v in range(STRIP_VECTORS):
                store(moves + strip * STRIP + v * LANES, sums[v])
        for j in range(batch.rows, STRIP * strip_count(batch.rows)):
            moves[j] = 0

    def predict(self, block):
        """Gives one over the longest primal and dual steps, what each does to the products, and two right sides."""
        cdef size first = block.ids.start, stop = first + block.rows, count = self.count, row, k
        result = np.zeros(4 + 2 * count)
        cdef double[::1] out = result
        cdef double moves[BATCH]
        cdef double centring[BATCH]
        cdef double second_order[BATCH]
        cdef vec zero = splat(0), one = splat(1), primal = zero, dual = zero, by_primal = zero, by_dual = zero
        cdef vec centre, second, both, per_below, per_above, down, up
        cdef Table batch
        cdef Slot* s
        with nogil:
            while first < stop:
                batch, row = rows_from(self.table, first, min(batch_rows(self.table), stop - first)), 0
                self.store_moves(batch, moves)
                while row < STRIP * strip_count(batch.rows):
                    centre = second = zero
                    for k in range(self.terms):
                        s = self.slot(first + row, k)
                        s.da = s.d * (load(moves + row) + s.p - s.q + s.unmet)
                        both = one / (s.below * s.above)
                        per_below = both * s.above if self.ranges[k].has_low else zero
                        per_above = both * s.below if self.ranges[k].has_high else zero
                        down, up = -s.da * per_below, s.da * per_above
                        dual = vmax(dual, vmax(down, up))
                        primal = vmax(primal, one - vmin(down, up))
                        s.dq, s.dp = s.q * (down - one), s.p * (up - one)
                        by_dual = vfma(s.da, s.q - s.p, by_dual)
                        by_primal += s.below * s.dq + s.above * s.dp
                        centre = vfma(s.share * s.d, per_above - per_below, centre)
                        second = vfma(s.share * s.d * s.da, s.dp * per_above + s.dq * per_below, second)
                    store(centring + row, centre)
                    store(second_order + row, second)
                    row += LANES
                self.add_sums(batch, centring, second_order, &out[0] + 4)
                first += batch.rows
        out[0], out[1], out[2], out[3] = lane_max(primal), lane_max(dual), lane_sum(by_primal), lane_sum(by_dual)
        return result

    cdef void choose_steps(self, double per_primal, double per_dual, double share) noexcept nogil:
        if not self.is_linear:  # curvature ties the two together
            per_primal = per_dual = max(per_primal, per_dual)
        self.primal_step, self.dual_step = share / max(per_primal, share), share / max(per_dual, share)

    def correct(self, const double[::1] sums):
        """Choose the next mu by how far the affine direction got, and find the direction to it."""
        cdef double gap = self.mu * self.pairs, left
        cdef size count = self.count, j
        self.choose_steps(sums[0], sums[1], 1)
        left = gap + self.primal_step * sums[2] + self.dual_step * sums[3]
        left = max(0.0, (left - self.primal_step * self.dual_step * (gap + sums[2] + sums[3])) / gap) if gap else 0
        self.target = self.mu * min(1.0, left * left * left)
        # After a short affine step, its second-order term describes a point far beyond reach.
        self.second_order = min(1.0, 10 * min(self.primal_step, self.dual_step))
        for j in range(count):
            self.dz[j] = self.right_side[j] + self.target * sums[4 + j] + self.second_order * sums[4 + count + j]
        self.factor.substitute(self.dz)

    def measure(self, block):
        """Gives one over the longest primal and dual steps along the corrected direction."""
        cdef size first = block.ids.start, stop = first + block.rows, row, k
        cdef double moves[BATCH]
        cdef vec zero = splat(0), one = splat(1), primal = zero, dual = zero, target = splat(self.target)
        cdef vec both, per_below, per_above, toward_q, toward_p, q, p
        cdef Table batch
        cdef Slot* s
        with nogil:
            while first < stop:
                batch, row = rows_from(self.table, first, min(<size>BATCH, stop - first)), 0
                self.store_moves(batch, moves)
                while row < STRIP * strip_count(batch.rows):
                    for k in range(self.terms):
                        s = self.slot(first + row, k)
                        both = one / (s.below * s.above)
                        per_below = both * s.above if self.ranges[k].has_low else zero
                        per_above = both * s.below if self.ranges[k].has_high else zero
                        toward_q = (target - splat(self.second_order) * s.da * s.dq) * per_below - s.q
                        toward_p = (target + splat(self.second_order) * s.da * s.dp) * per_above - s.p
                        s.da = s.d * (load(moves + row) - toward_p + toward_q + s.unmet)
                        s.dq, s.dp = toward_q - s.q * s.da * per_below, toward_p + s.p * s.da * per_above
                        dual = vmax(dual, vmax(-s.da * per_below, s.da * per_above))
                        q, p = s.q if self.ranges[k].has_low else one, s.p if self.ranges[k].has_high else one
                        primal = vmax(primal, vmax(-s.dq * p, -s.dp * q) / (p * q))
                    row += LANES
                first += batch.rows
        return lane_max(primal), lane_max(dual)

    def advance(self, limits, bint is_bold):
        """Move z; the slots follow in `weigh`. False, with nothing moved, if the direction is not finite."""
        cdef size j
        if not self.squared_length(self.dz) < 1e120:
            self.primal_step = self.dual_step = 0
            return False
        # Stay further from the boundary while progress is slow.
        cdef double progress = sqrt(self.target / self.mu) if self.mu else 0
        cdef double share = 1 - max(1e-6, min(progress, 0.01))
        self.choose_steps(limits[0], limits[1], share)
        self.kept = 1e-7
        if is_bold and self.is_boxed and min(self.primal_step, self.dual_step) < BOLD_STEP:
            self.primal_step = max(self.primal_step, min(BOLD_STEP, 100 * self.primal_step))
            self.dual_step = max(self.dual_step, min(BOLD_STEP, 100 * self.dual_step))
            self.kept = 1 - BOLD_STEP
        for j in range(self.count):
            self.z[j] += self.primal_step * self.dz[j]
        return True

    cdef double squared_length(self, const double* step) noexcept nogil:
        cdef double total = 0
        cdef size j
        for j in range(self.count):
            total += step[j] * step[j] * share_of(self.layout, j)
        return total

    def distance(self):
        """The length of z, in ordinary misses."""
        return sqrt(self.squared_length(self.z))

    def solution(self, double stiff):
        """z; and for each term and row, the weighted multiplier, and how free that is to move.

        Freedom is 1 on a kink if the multiplier is far from its bounds, and falls to 0 with d or with that distance.
        """
        z, by_slot = np.empty(self.count), np.empty((2, self.terms, self.padded))
        cdef double[::1] z_view = z
        cdef double[:, :, ::1] out = by_slot
        cdef size row, k, i
        cdef vec live, weight, a, freedom
        cdef Range r
        cdef Slot* s
        for k in range(self.count):
            z_view[k] = self.z[k] * self.unit
        for k in range(self.terms):
            r = self.ranges[k]
            for i in range(self.padded // LANES):
                row = i * LANES
                s, live = self.slot(row, k), is_live(self.table.rows, row)
                a, weight = s.a, load(self.weights + k * self.padded + row)
                freedom = vmin(s.d / (splat(stiff) * weight), splat(1))
                if r.is_kink:  # the distance from the nearer bound is more accurate than the multiplier itself
                    a = vfma(weight, splat(r.low), s.below)
                    if r.has_high:
                        a = choose(less(s.above, s.below), weight * splat(r.high) - s.above, a)
                    freedom *= vmin((vmin(s.below, s.above) if r.has_high else s.below) / weight, splat(1))
                store(&out[0, k, row], where(live, a * s.share * splat(self.force)))
                store(&out[1, k, row], where(live, freedom))
        return z, by_slot[0], by_slot[1]
