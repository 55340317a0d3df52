// Figures are drawn one by one, so that the text can be read meanwhile; printing finishes them first.
(() => {
  const waiting = [...document.querySelectorAll(".plot")].map((plot) => [plot, JSON.parse(plot.dataset.figure)]);
  for (const [plot, { layout }] of waiting) plot.style.height = `${layout.height}px`;

  function draw() {
    const [plot, { data, layout }] = waiting.shift();
    const config = { displayModeBar: false, showSendToCloud: false, showTips: false };
    return Plotly.newPlot(plot, data, { ...layout, width: 960, dragmode: false }, config);
  }

  async function drawAll() {
    while (waiting.length) await draw().then(() => new Promise((next) => setTimeout(next)));
    document.body.dataset.state = "drawn";
  }

  window.addEventListener("beforeprint", () => {
    while (waiting.length) draw();
  });
  drawAll();
})();
