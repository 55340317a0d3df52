// A form of Set-up says when it shows something that is not saved. Its Save button carries what is.
(() => {
  const hex = (text) => [...new TextEncoder().encode(text)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const plain = (value) => JSON.stringify(Array.isArray(value) ? value.toSorted() : (value ?? ""));
  let timer;

  function mark() {
    for (const foot of document.querySelectorAll(".save:has(.unsaved)")) {
      const saved = Object.entries(JSON.parse(foot.querySelector("[data-action]").dataset.argument));
      const shown = (name) => dash_component_api.getLayout({ field: hex(name) })?.props;
      foot.toggleAttribute("data-changed", saved.some(([name, value]) => shown(name) && plain(shown(name).value) !== plain(value)));
    }
  }

  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(mark, 50);
  };
  for (const type of ["input", "click", "keyup"]) document.addEventListener(type, soon);
  new MutationObserver(soon).observe(document.documentElement, { subtree: true, childList: true, attributeFilter: ["data-argument"] });
})();
