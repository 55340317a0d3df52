// The geometry of gates. A shape holds positions on its axes, as `components/pages/gates/shapes.py`
// has them, and only what is dragged goes through pixels, so the rest keeps its exact numbers.
window.gatescope ??= {};
window.gatescope.gates ??= {};

((gates) => {
  const ELLIPSE_POINTS = 72;
  const SAME = 1e-6; // as in core/cytometry/quadrants.py
  const LEAST_PIXELS = 2;

  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const same = (a, b) => a !== null && b !== null && Math.abs(a - b) <= SAME * Math.max(1, Math.abs(a));
  const samePoint = (p, q) => same(p[0], q[0]) && same(p[1], q[1]);
  const middle = (p, q) => [(p[0] + q[0]) / 2, (p[1] + q[1]) / 2];

  // A square of `side` pixels. A histogram has one axis, and its height goes from 0 to 1.
  gates.frame = (axes, side) => {
    const ends = [axes[0], axes[1] ?? { low: 0, high: 1 }];
    const size = ends.map(({ low, high }, d) => ((d ? -1 : 1) * side) / (high - low));
    const pixel = (value, d) => (value - ends[d].low) * size[d] + d * side;
    const position = (at, d) => (at - d * side) / size[d] + ends[d].low;
    return { side, ends, size, pixel, position, pixels: (p) => p.map(pixel), positions: (p) => p.map(position) };
  };

  // An ellipse's two radii in pixels, at right angles on the screen.
  function radii(shape, frame) {
    const [[xx, xy], [, yy]] = shape.covariance;
    const [sx, sy] = frame.size;
    const [a, b, c] = [xx * sx * sx, xy * sx * sy, yy * sy * sy];
    const [angle, gap] = [Math.atan2(2 * b, a - c) / 2, Math.hypot((a - c) / 2, b)];
    const [long, short] = [(a + c) / 2 + gap, (a + c) / 2 - gap].map((v) => Math.sqrt(Math.max(v, 0)));
    return [[long * Math.cos(angle), long * Math.sin(angle)], [-short * Math.sin(angle), short * Math.cos(angle)]];
  }

  function ellipse(centre, inPixels, frame) {
    const [u, v] = inPixels.map((radius) => radius.map((length, d) => length / frame.size[d]));
    return { kind: "ellipse", centre, covariance: [0, 1].map((i) => [0, 1].map((j) => u[i] * u[j] + v[i] * v[j])) };
  }

  // A rectangle's side in pixels; an open one lies on the frame.
  function sideAt(shape, end, d, frame) {
    return clamp(frame.pixel(shape[end][d] ?? frame.ends[d][end], d), 0, frame.side);
  }

  gates.outline = (shape, frame) => {
    if (shape.kind === "polygon") return shape.vertices.map(frame.pixels);
    if (shape.kind === "rectangle")
      return CORNERS.map((ends) => ends.map((end, d) => sideAt(shape, end, d, frame)));
    const [[u, v], centre] = [radii(shape, frame), frame.pixels(shape.centre)];
    return Array.from({ length: ELLIPSE_POINTS }, (_, k) => (2 * Math.PI * k) / ELLIPSE_POINTS).map((t) =>
      centre.map((c, d) => c + u[d] * Math.cos(t) + v[d] * Math.sin(t)),
    );
  };
  const CORNERS = [["low", "low"], ["high", "low"], ["high", "high"], ["low", "high"]];

  // What a tool has drawn between two pixels: a list of shapes.
  gates.spanned = (tool, from, to, frame) => {
    if (tool === "quadrants") {
      const at = frame.positions(to.map((v) => clamp(v, LEAST_PIXELS, frame.side - LEAST_PIXELS)));
      return gates.QUADRANT_SIGNS.map((signs) => ({
        kind: "rectangle",
        low: at.map((v, d) => (signs[d] === "+" ? v : null)),
        high: at.map((v, d) => (signs[d] === "+" ? null : v)),
      }));
    }
    if (tool === "ellipse") {
      const [rx, ry] = to.map((v, d) => Math.max(Math.abs(v - from[d]) / 2, LEAST_PIXELS));
      return [ellipse(frame.positions(middle(from, to)), [[rx, 0], [0, ry]], frame)];
    }
    const bounds = (tool === "range" ? [0] : [0, 1]).map((d) => [from[d], to[d]].map((at) => frame.position(at, d)).sort((a, b) => a - b));
    const end = (which, place) => bounds.map((pair, d) => opened(pair[place], which, d, frame));
    return [{ kind: "rectangle", low: end("low", 0), high: end("high", 1) }];
  };
  gates.QUADRANT_SIGNS = ["-+", "++", "+-", "--"];

  // A side that reaches the frame is open, and takes in what lies beyond.
  const opened = (value, end, d, { ends }) => ((end === "low" ? value <= ends[d].low : value >= ends[d].high) ? null : value);

  // Each function below gives `move(shift)`: the group's shapes after a drag by so many pixels. The
  // group is the gate that was taken hold of, and the other parts of its quadrant.
  function sidesMove(group, sides, frame) {
    const own = group[0];
    return (shift) => {
      const moved = group.map((shape) => ({ ...shape, low: [...shape.low], high: [...shape.high] }));
      for (const [end, d] of sides) {
        const [other, gap] = [end === "low" ? "high" : "low", LEAST_PIXELS / Math.abs(frame.size[d])];
        const wanted = frame.position(sideAt(own, end, d, frame) + shift[d], d);
        const limit = own[other][d] ?? frame.ends[d][other];
        const value = end === "low" ? Math.min(wanted, limit - gap) : Math.max(wanted, limit + gap);
        if (group.length === 1) moved[0][end][d] = opened(value, end, d, frame);
        else
          for (const shape of moved)
            for (const bounds of [shape.low, shape.high])
              if (same(bounds[d], own[end][d])) bounds[d] = clamp(value, frame.ends[d].low + gap, frame.ends[d].high - gap);
      }
      return moved;
    };
  }

  // The closed sides stay in sight, so that none is lost beyond the frame.
  function boxesMove(group, frame) {
    return (shift) => {
      const by = [0, 1].map((d) => {
        const sides = group.flatMap(({ low, high }) => [low[d], high[d]]).filter((v) => v != null).map((v) => frame.pixel(v, d));
        const [least, most] = [LEAST_PIXELS - Math.min(...sides), frame.side - LEAST_PIXELS - Math.max(...sides)];
        return clamp(shift[d], Math.min(least, 0), Math.max(most, 0)) / frame.size[d];
      });
      const add = (bounds) => bounds.map((v, d) => (v === null ? null : v + by[d]));
      return group.map((shape) => ({ ...shape, low: add(shape.low), high: add(shape.high) }));
    };
  }

  function cornersMove(group, isMoved, frame) {
    return (shift) =>
      group.map((shape) => ({
        ...shape,
        vertices: shape.vertices.map((p, k) => (isMoved(p, k) ? p.map((v, d) => v + shift[d] / frame.size[d]) : p)),
      }));
  }

  gates.wholeMove = (group, frame) => {
    const own = group[0];
    if (own.kind === "rectangle") return boxesMove(group, frame);
    if (own.kind === "ellipse") return (shift) => [{ ...own, centre: own.centre.map((v, d) => v + shift[d] / frame.size[d]) }];
    return cornersMove(group, (p) => group.every(({ vertices }) => vertices.some((q) => samePoint(p, q))), frame);
  };

  // What can be taken hold of: each has a `look`, is `at` a point or along a `line`, and can `move`.
  gates.handles = (group, frame) => ({ rectangle: boxHandles, polygon: polygonHandles, ellipse: ellipseHandles })[group[0].kind](group, frame);

  function boxHandles(group, frame) {
    const own = group[0];
    const corners = gates.outline(own, frame);
    /** @type {(side: any[]) => boolean} */
    const isFree = ([end, d]) => d < own.low.length && (group.length === 1 || own[end][d] !== null);
    /** @type {Handle[]} */
    const handles = [["low", 1], ["high", 0], ["high", 1], ["low", 0]].flatMap((side, k) => {
      const [line, move] = [[corners[k], corners[(k + 1) % 4]], sidesMove(group, [side], frame)];
      const cursor = side[1] ? "ns-resize" : "ew-resize";
      const grip = own.low.length === 1 ? [{ look: "corner", at: middle(...line), cursor, move }] : [];
      return isFree(side) ? [{ look: "edge", line, cursor, move }, ...grip] : [];
    });
    CORNERS.forEach((ends, k) => {
      const sides = ends.map((end, d) => [end, d]);
      if (sides.every(isFree))
        handles.push({ look: "corner", at: corners[k], move: group.length > 1 ? boxesMove(group, frame) : sidesMove(group, sides, frame) });
    });
    return handles;
  }

  function polygonHandles(group, frame) {
    const [own, alone] = [group[0], group.length === 1];
    const { vertices } = own;
    const inSight = (p) => frame.pixels(p).map((v) => clamp(v, 0, frame.side));
    const moving = (...places) =>
      cornersMove(group, (p, k) => (alone ? places.includes(k) : places.some((place) => samePoint(p, vertices[place]))), frame);
    const handles = vertices.flatMap((p, k) => {
      const next = (k + 1) % vertices.length;
      const line = [frame.pixels(p), frame.pixels(vertices[next])];
      const grown = { ...own, vertices: vertices.toSpliced(k + 1, 0, middle(p, vertices[next])) };
      const add = { look: "add", at: middle(...line), move: cornersMove([grown], (_, place) => place === k + 1, frame) };
      const roomy = alone && Math.hypot(line[0][0] - line[1][0], line[0][1] - line[1][1]) > 26;
      return [{ look: "edge", line, move: moving(k, next) }, ...(roomy ? [add] : [])];
    });
    vertices.forEach((p, k) => {
      const without = alone && vertices.length > 3 ? [{ ...own, vertices: vertices.toSpliced(k, 1) }] : null;
      // A corner beyond the frame has its handle on the frame, and comes to it when it is dragged.
      const offset = inSight(p).map((v, d) => v - frame.pixel(p[d], d));
      handles.push({ look: "corner", at: inSight(p), without, move: (shift) => moving(k)(shift.map((v, d) => v + offset[d])) });
    });
    return handles;
  }

  function ellipseHandles([own], frame) {
    const [both, centre] = [radii(own, frame), frame.pixels(own.centre)];
    return [[0, 1], [0, -1], [1, 1], [1, -1]].map(([which, sign]) => {
      const radius = both[which].map((v) => sign * v);
      function move(shift) {
        const turned = radius.map((v, d) => v + shift[d]);
        const length = Math.hypot(...turned);
        if (length < LEAST_PIXELS) return [own];
        const across = Math.hypot(...both[1 - which]) / length;
        return [{ ...own, ...ellipse(own.centre, [turned, [-turned[1] * across, turned[0] * across]], frame) }];
      }
      return { look: "corner", at: centre.map((c, d) => clamp(c + radius[d], 0, frame.side)), move };
    });
  }

  // The events in a shape, by the rules of core/cytometry/regions.py.
  gates.count = (shape, { columns: [xs, ys = xs], weights }) => {
    const holds = { rectangle: boxTest, polygon: polygonTest, ellipse: ellipseTest }[shape.kind](shape);
    let sum = 0;
    for (let i = 0; i < xs.length; i++) if (holds(xs[i], ys[i]) !== Boolean(shape.outside)) sum += weights[i];
    return Math.round(sum);
  };

  function boxTest({ low, high }) {
    const [x0, y0, x1, y1] = [low[0] ?? -Infinity, low[1] ?? -Infinity, high[0] ?? Infinity, high[1] ?? Infinity];
    return (x, y) => x >= x0 && x < x1 && y >= y0 && y < y1;
  }

  function ellipseTest({ centre: [cx, cy], covariance: [[a, b], [, c]] }) {
    return (x, y) => c * (x - cx) ** 2 - 2 * b * (x - cx) * (y - cy) + a * (y - cy) ** 2 <= a * c - b * b;
  }

  function polygonTest({ vertices, grid }) {
    const snap = grid ? (v, d) => Math.floor(v * grid.bins + grid.offsets[d]) : (v) => v;
    const [px, py] = [0, 1].map((d) => Float64Array.from(vertices, (p) => snap(p[d], d)));
    const [left, right, bottom, top] = [Math.min(...px), Math.max(...px), Math.min(...py), Math.max(...py)];
    return (across, up) => {
      const [x, y] = grid ? [Math.min(snap(across, 0), grid.last[0]), Math.min(snap(up, 1), grid.last[1])] : [across, up];
      if (!(x >= left && x <= right && y >= bottom && y <= top)) return false;
      let inside = false;
      for (let k = 0, j = px.length - 1; k < px.length; j = k++) {
        const a = py[j] <= py[k] ? j : k;
        const b = j + k - a;
        if (y < py[a] || y > py[b]) continue;
        const side = (px[b] - px[a]) * (y - py[a]) - (py[b] - py[a]) * (x - px[a]);
        if (side === 0 && x >= Math.min(px[a], px[b]) && x <= Math.max(px[a], px[b])) return true;
        if (y < py[b] && side > 0) inside = !inside;
      }
      return inside;
    };
  }
})(window.gatescope.gates);
