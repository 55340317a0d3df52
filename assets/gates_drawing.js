// Event plots as SVG: the server's picture of the events, with outlines, labels and axes over it.
window.gatescope ??= {};
window.gatescope.gates ??= {};

((gates) => {
  const LINE = 13;
  const LETTER = 7.5;

  gates.svg = (tag, attributes = {}, ...children) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) if (value != null) made.setAttribute(name, value);
    made.append(...children);
    return made;
  };
  const { svg } = gates;

  gates.points = (pixels) => pixels.map((p) => p.map((v) => v.toFixed(1)).join(",")).join(" ");

  gates.picture = ({ image, curves = [] }, side) => {
    if (image) return [svg("image", { href: image, width: side, height: side, preserveAspectRatio: "none" })];
    return curves.map(({ colour, heights }) => {
      const line = heights.map((height, k) => [((k + 0.5) * side) / heights.length, side * (1 - 0.85 * height)]);
      return svg("polygon", { class: "curve", points: gates.points([[0, side], ...line, [side, side]]), fill: colour, stroke: colour });
    });
  };

  gates.polygon = (shape, frame, attributes) => svg("polygon", { points: gates.points(gates.outline(shape, frame)), ...attributes });

  gates.ticks = (axes, frame) =>
    axes.flatMap(({ ticks, labels }, d) =>
      ticks.flatMap((tick, k) => {
        const at = frame.pixel(tick, d);
        const [line, text] = d
          ? [{ x1: -4, x2: 0, y1: at, y2: at }, { x: -6, y: at + 3.5, "text-anchor": "end" }]
          : [{ y1: frame.side, y2: frame.side + 4, x1: at, x2: at }, { x: at, y: frame.side + 16, "text-anchor": "middle" }];
        return [svg("line", { class: "tick", ...line }), svg("text", { class: "tick", ...text }, labels[k])];
      }),
    );

  gates.percent = (count, whole) => (whole ? `${Number(((100 * count) / whole).toPrecision(3))}%` : "–");

  gates.box = (shape, frame) => {
    const outline = gates.outline(shape, frame);
    const [xs, ys] = [0, 1].map((d) => outline.map((p) => Math.min(Math.max(p[d], 0), frame.side)));
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    return { left, right, top, bottom, area: (right - left) * (bottom - top) };
  };

  // Each label has two lines. It goes above its gate, or else inside, where it covers no other.
  gates.labels = (entries, frame) => {
    const taken = [];
    const boxes = entries.map(({ shape }) => gates.box(shape, frame));
    const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return entries.map(({ lines, look }, place) => {
      const { left, right, top, bottom } = boxes[place];
      const [width, height] = [LETTER * Math.max(...lines.map((line) => line.length)), LINE * lines.length];
      const wanted = left <= 0 && right < frame.side ? 0 : right >= frame.side && left > 0 ? frame.side : (left + right - width) / 2;
      const x = Math.max(Math.min(wanted, frame.side - width - 4), 4);
      const room = (y) => ({ left: x, right: x + width, top: y, bottom: y + height });
      const outside = [top - height - 5, bottom + 5].filter((y) => !boxes.some((box) => overlap(box, room(y))));
      const low = bottom >= frame.side && top > 0;
      const inside = [0, 1, 2, 3, 4].map((row) => (low ? bottom - 4 - (row + 1) * height : top + 4 + row * height));
      const touches = left <= 0 || right >= frame.side || top <= 0 || bottom >= frame.side;
      const places = touches && bottom - top > 3 * height ? inside : [...outside, ...inside];
      const fitting = places.filter((y) => y >= 0 && y + height <= frame.side);
      const y = fitting.find((y) => !taken.some((other) => overlap(other, room(y)))) ?? fitting[0] ?? 0;
      taken.push(room(y));
      const spans = lines.map((line, row) => svg("tspan", { x, y: y + LINE * (row + 0.8) }, line));
      return svg("text", { class: `gate-label ${look}` }, ...spans);
    });
  };

  // Calls `follow(tile, data)` whenever a tile of the page holds other JSON in `data-<name>`.
  gates.watch = (name, follow) => {
    let seen = [];
    new MutationObserver(() => {
      const tile = document.querySelector(`[data-tile="gates/${name === "plot" ? "editor" : name}"]`);
      const text = tile?.querySelector(`[data-${name}]`)?.dataset[name];
      if (tile === seen[0] && text === seen[1]) return;
      seen = [tile, text];
      follow(tile, text && JSON.parse(text));
    }).observe(document.documentElement, { subtree: true, childList: true, attributeFilter: [`data-${name}`] });
  };
})(window.gatescope.gates);
