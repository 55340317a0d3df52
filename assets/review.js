// The Review page's note: N goes to it, and it is saved on Enter or on leaving it.
document.addEventListener("keydown", (event) => {
  const note = document.querySelector("[data-note-of] input");
  if (!note || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === note && event.key === "Enter") note.blur();
  else if (event.key.toLowerCase() === "n" && !event.target.closest("input, textarea")) {
    event.preventDefault();
    note.focus();
  }
});

// The text travels with its gate's name, because another gate may be open when it is sent.
document.addEventListener("change", (event) => {
  const gate = event.target.closest("[data-note-of]")?.dataset.noteOf;
  if (gate) window.gatescope.press("note", [...JSON.parse(gate), event.target.value]);
});
