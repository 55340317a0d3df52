// What a person could not read on the open page, each fault in a few words.
() => {
  const faults = new Set();
  const say = (what, element, text = element.textContent) =>
    faults.add(`${element.closest("[data-tile]")?.dataset.tile ?? "frame"}: ${what}: ${text.trim().slice(0, 60)}`);
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.add(`${location.pathname} scrolls sideways`);

  const isHidden = (element) => !element.checkVisibility({ visibilityProperty: true, opacityProperty: true });
  // A table of a column a gate or a sample cannot fit, and scrolls within its tile.
  const WIDE = ".sheet, .ag-root:has(.ag-pinned-left-header .ag-header-cell) :is(.ag-center-cols-viewport, .ag-header-viewport)";

  function isCut(box, element) {
    for (let frame = element; frame !== document.body; frame = frame.parentElement) {
      if (frame.matches(WIDE)) return false;
      const [edge, { overflowX, overflowY, borderRightWidth }] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
      const bounds = frame.matches(".tile, svg.main-svg");
      if ((bounds || overflowX !== "visible" || borderRightWidth !== "0px") && (box.left < edge.left - 2 || box.right > edge.right + 2)) return true;
      if (["auto", "scroll"].includes(overflowY)) return false;
      if ((bounds || overflowY !== "visible") && (box.top < edge.top - 3 || box.bottom > edge.bottom + 3)) return true;
    }
  }

  const texts = document.createTreeWalker(document.getElementById("shell"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const { parentElement: element, data: text } = texts.currentNode;
    if (!text.trim() || isHidden(element) || element.closest("#job, .skip, .ag-aria-description-container")) continue;
    const range = new Range();
    range.selectNode(texts.currentNode);
    if (isCut(range.getBoundingClientRect(), element)) say("cut", element, text);
    if (/`\w[^`]*`/.test(text)) say("backticks", element, text);
  }
  for (const entry of document.querySelectorAll(".legendtext"))
    for (const title of entry.closest(".js-plotly-plot").querySelectorAll(".annotation-text")) {
      const [a, b] = [entry.getBoundingClientRect(), title.getBoundingClientRect()];
      const shared = (low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
      if (!isHidden(entry) && shared("left", "right") > 2 && shared("top", "bottom") > 2) say("overprinted", entry);
    }
  for (const input of document.querySelectorAll("input[readonly]"))
    if (!isHidden(input) && input.scrollWidth > input.clientWidth + 1) say("cut", input, input.value);
  for (const graph of document.querySelectorAll('[data-state="ready"] .dash-graph'))
    if (Math.abs(graph.querySelector(".svg-container").clientWidth - graph.clientWidth) > 1) say("wrong width", graph, "its figure");
  return [...faults];
}
