// Clicks on figures, saving them as images, and the theme.
window.gatescope ??= {};

((app) => {
  function selection(point) {
    let [row, column] = Array.isArray(point.pointNumber) ? point.pointNumber : [];
    // In a symmetric heatmap, a click on a bright stripe means the stripe's sample either way.
    const stripes = point.data.meta?.stripes;
    if (stripes && stripes[column] > stripes[row]) [row, column] = [column, row];
    const places = { point: point.pointNumber, row, column };
    const rules = Object.entries(point.data.meta?.select || {});
    return Object.fromEntries(rules.map(([key, rule]) => [key, rule?.by ? rule.values[places[rule.by]] ?? null : rule]));
  }

  const listeners = {
    plotly_click: ({ points }) => app.setView(selection(points[0])),
    // A lasso's corners go into the view, as x_y_x_y and so on.
    plotly_selected: (selected) => {
      const [x, y] = Object.entries(selected?.lassoPoints ?? {}).sort().map(([, values]) => values);
      const step = Math.ceil((x?.length ?? 0) / 60);
      const corners = x?.flatMap((across, at) => (at % step ? [] : [across.toFixed(3), y[at].toFixed(3)]));
      if (corners) app.setView({ lasso: corners.join("_") });
    },
    plotly_hover: ({ points }) => document.body.classList.toggle("points", Boolean(points[0].data.meta?.select)),
    plotly_unhover: () => document.body.classList.remove("points"),
  };

  document.addEventListener("pointerover", (event) => {
    const plot = event.target.closest(".js-plotly-plot");
    for (const [name, listener] of plot?.on ? Object.entries(listeners) : []) {
      plot.removeListener(name, listener);
      plot.on(name, listener);
    }
  });

  // A name on such a heatmap's axis selects what its place on the diagonal does.
  document.addEventListener("click", (event) => {
    /** @type {HTMLElement & { __data__?: { x: number } }} */
    const tick = event.target.closest(".xtick, .ytick");
    const data = tick?.closest(".js-plotly-plot").data[0];
    if (data?.meta?.stripes) app.setView(selection({ data, pointNumber: [tick.__data__.x, tick.__data__.x] }));
  });

  // A figure with `layout.meta.drag` sets a key of the view to the step nearest the pointer.
  document.addEventListener(
    "pointerdown",
    (start) => {
      const plot = start.target.closest(".nsewdrag")?.closest(".js-plotly-plot");
      const drag = plot?.layout.meta?.drag;
      if (!drag) return;
      const { left } = start.target.getBoundingClientRect();
      const move = ({ clientX }) => {
        const gap = (step) => Math.abs(plot._fullLayout.xaxis.d2p(Number(step)) - (clientX - left));
        const nearest = drag.steps.reduce((best, step) => (gap(step) < gap(best) ? step : best));
        app.setView({ [drag.key]: nearest }, { dragged: true });
      };
      move(start);
      document.addEventListener("pointermove", move);
      document.addEventListener("pointerup", () => document.removeEventListener("pointermove", move), { once: true });
    },
    true,
  );

  app.saveImage = (tile, format) => {
    const plot = tile.querySelector(".js-plotly-plot");
    const simulated = document.querySelector("#study-heading .badge");
    // `theme.HIGHLIGHT` is on what only marks the selection.
    const unmarked = (parts = []) => parts.filter((part) => part.legendgroup !== "the selection");
    const layout = { ...plot.layout, shapes: unmarked(plot.layout.shapes), paper_bgcolor: "#fff" };
    // As `widgets.download_name` names the figure's numbers.
    const shows = layout.meta?.shows ?? `${app.view.page} ${tile.querySelector("h2").textContent.toLowerCase()}`;
    const words = [document.querySelector("#study-heading b")?.textContent, shows, simulated ? "simulated" : ""];
    if (simulated) {
      const corner = { xref: "paper", yref: "paper", x: 1, y: 1, xanchor: "right", showarrow: false };
      layout.annotations = [...(layout.annotations || []), { text: simulated.textContent, ...corner }];
    }
    Plotly.downloadImage(
      { data: unmarked(plot.data), layout },
      {
        format,
        filename: words.join(" ").replace(/[^\p{L}\p{N}_.+-]+/gu, "-").replace(/^[-.]+|[-.]+$/g, "").slice(0, 120),
        width: plot.clientWidth,
        height: plot.clientHeight,
        scale: format === "png" ? 3 : 1,
      },
    );
  };

  app.toggleTheme = () => {
    const next = document.documentElement.dataset.mantineColorScheme === "dark" ? "light" : "dark";
    document.documentElement.dataset.mantineColorScheme = next;
    localStorage.setItem("mantine-color-scheme-value", next);
  };

  // A figure takes its tile's width, also when the tile was hidden while it was drawn. Either of
  // the two can be the last to get its size, so both are watched.
  function fit(graph) {
    const plot = graph?.querySelector(".js-plotly-plot");
    if (plot?._fullLayout && graph.clientWidth && Math.abs(plot._fullLayout.width - graph.clientWidth) > 1)
      Plotly.relayout(plot, { width: graph.clientWidth });
  }
  const widths = new ResizeObserver((entries) =>
    requestAnimationFrame(() => {
      for (const { target } of entries) fit(target.closest(".dash-graph"));
    }),
  );
  const watched = new WeakSet();
  new MutationObserver(() => {
    for (const box of document.querySelectorAll(".dash-graph, .svg-container")) {
      if (!watched.has(box)) widths.observe(box);
      watched.add(box);
    }
  }).observe(document.documentElement, { subtree: true, childList: true });
})(window.gatescope);
