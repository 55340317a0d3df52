// The Runs page: a drag in the plot chooses a stretch, or moves the edge of one. It removes nothing.
window.gatescope ??= {};

((app) => {
  const GRIP_PIXELS = 6;
  const LEAST_DRAG_PIXELS = 3;

  // The run's plot under the pointer: its area on screen, and its stretches' edges there.
  function plotAt(event) {
    const plot = event.target.closest?.(".js-plotly-plot");
    const run = plot?.layout?.meta?.run;
    if (!run) return null;
    const rows = [...plot.querySelectorAll(".nsewdrag")].map((row) => row.getBoundingClientRect());
    const { left, width } = rows[0];
    const [top, bottom] = [Math.min(...rows.map((row) => row.top)), Math.max(...rows.map((row) => row.bottom))];
    const [start, span] = [run.places[0], run.places.at(-1) - run.places[0]];
    const pixel = (place) => left + ((place - start) / span) * width;
    const { clientX: x, clientY: y } = event;
    if (y < top || y > bottom || x < left - GRIP_PIXELS || x > left + width + GRIP_PIXELS) return null;

    function eventAt(x) {
      const place = start + (Math.min(Math.max(x - left, 0), width) / width) * span;
      const after = Math.max(run.places.findIndex((own) => own >= place), 0) || (place > start ? run.places.length - 1 : 1);
      const share = (place - run.places[after - 1]) / (run.places[after] - run.places[after - 1] || 1);
      return Math.round(run.events[after - 1] + share * (run.events[after] - run.events[after - 1]));
    }

    // For each edge, the other one stays where it is.
    const edges = (plot.layout.shapes ?? []).flatMap(({ name, x0, x1 }) => {
      const [first, last] = name.split("-").map(Number);
      return [
        { name, first, at: pixel(x0), fixedAt: pixel(x1), fixed: last + 1 },
        { name, first, at: pixel(x1), fixedAt: pixel(x0), fixed: first },
      ];
    });
    const edge = edges.reverse().filter(({ at }) => Math.abs(at - x) <= GRIP_PIXELS).sort((a, b) => Math.abs(a.at - x) - Math.abs(b.at - x))[0];
    return { plot, sample: run.sample, left, width, top, bottom, eventAt, edge };
  }

  document.addEventListener("pointermove", (event) => {
    const found = plotAt(event);
    if (found) found.plot.dataset.grip = found.edge ? "edge" : "new";
  });

  document.addEventListener(
    "pointerdown",
    (start) => {
      const found = start.button === 0 && plotAt(start);
      if (!found) return;
      const { edge, eventAt, left, width, top, bottom } = found;
      const anchor = edge?.fixedAt ?? start.clientX;
      const band = document.body.appendChild(app.element("div", { id: "stretch-band" }));
      const move = ({ clientX }) => {
        const x = Math.min(Math.max(clientX, left), left + width);
        const box = { left: Math.min(anchor, x), width: Math.abs(x - anchor), top, height: bottom - top };
        for (const [side, pixels] of Object.entries(box)) band.style[side] = `${pixels}px`;
      };
      const listening = new AbortController();
      const end = ({ type, clientX }) => {
        listening.abort();
        band.remove();
        if (type === "pointercancel" || Math.abs(clientX - start.clientX) < LEAST_DRAG_PIXELS) return;
        const [first, stop] = [edge?.fixed ?? eventAt(anchor), eventAt(clientX)].sort((a, b) => a - b);
        const [chosen, earlier] = (app.view.stretch ?? "").split(":");
        const replaces = !edge ? "" : edge.name === chosen ? earlier : edge.first;
        if (stop > first) app.setView({ stretch: `${first}-${stop - 1}:${replaces}:${found.sample}` });
      };
      document.addEventListener("pointermove", move, { signal: listening.signal });
      document.addEventListener("pointerup", end, { signal: listening.signal });
      document.addEventListener("pointercancel", end, { signal: listening.signal });
    },
    true,
  );
})(window.gatescope);
