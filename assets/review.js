// The Review page. The browser moves through the queue by itself, so each key names its gate when it
// is pressed, and the server is only told what to save.
window.gatescope ??= {};

((app) => {
  // N after a verdict means the gate just judged, until the next one has been on screen this long.
  const GLANCE_MS = 2000;
  let judged = null;
  let parsed = {};

  const card = () => document.querySelector("[data-queue]");
  const keyOf = (named) => JSON.stringify([named.sample, named.gate]);

  function drawn() {
    const text = card().dataset.queue;
    if (parsed.text !== text) parsed = { text, ...JSON.parse(text) };
    return parsed;
  }

  // A press counts here at once, and until the page has been drawn with it.
  function current(gates) {
    const changes = app.unshown(parsed.length).map(({ kept: { step, undoes } }) => [keyOf(step), undoes ? step.before : step.after]);
    return gates.map((gate) => Object.assign({}, gate, ...changes.filter(([key]) => key === keyOf(gate)).map(([, change]) => change)));
  }

  const queue = () => current(drawn().gates);

  // The gate that the address names, or that the server has opened in its place.
  function openGate(gates = queue()) {
    const { sample, gate } = app.view;
    const named = gates.find((one) => keyOf(one) === keyOf(app.view));
    if (named || keyOf(drawn().asked) === keyOf(app.view)) return named ?? gates.find((one) => one.drawn);
    return sample && gate && current([{ sample, gate, name: `${gate.split("/").at(-1)} in ${sample}`, note: "" }])[0];
  }

  const open = ({ sample, gate }) => app.setView({ sample, gate });

  // `kind` is "verdict" or "note".
  function save(kind, { sample, gate, name, [kind]: was = "" }, value, seen) {
    const step = { sample, gate, before: { [kind]: was }, after: { [kind]: value } };
    app.press(kind, { sample, gate, [kind]: value, ...seen }, { words: `the ${kind} “${value}” on ${name}`, step });
  }

  // The next listed gate without a verdict; flagged ones that were passed come first.
  function nextWaiting(gates, from) {
    const place = gates.indexOf(from);
    const waiting = [...gates.slice(place + 1), ...gates.slice(0, place)].filter((gate) => gate.listed && !gate.verdict);
    return (from.flagged && waiting.find((gate) => gate.flagged)) || waiting[0];
  }

  function giveVerdict(verdict) {
    const gates = queue();
    const gate = openGate(gates);
    const next = (verdict && nextWaiting(gates, gate)) || gate;
    if (!verdict && gate.verdict === "" && !gate.stale) return app.toast(`${gate.name} has no verdict.`);
    const follows = app.unshown(Infinity).map(({ id }) => id);
    save("verdict", gate, verdict, { events: gate.events, follows });
    open(next);
    judged = keyOf(next) === keyOf(gate) ? null : { gate, next: keyOf(next), shownAt: null };
  }

  function move(step) {
    const gates = step > 0 ? queue() : queue().reverse();
    const next = gates.slice(gates.indexOf(openGate(gates)) + 1).find((gate) => gate.listed);
    if (next) open(next);
  }

  function noteChoices() {
    const recent = judged && (judged.shownAt === null || Date.now() - judged.shownAt < GLANCE_MS);
    const gates = judged ? [openGate(), ...current([judged.gate])] : [openGate()];
    return recent ? gates.reverse() : gates;
  }

  // The note is typed outside the tiles, where no redraw reaches it and no letter is a key.
  function writeNote() {
    const { element } = app;
    const input = element("input", { id: "note-text", autocomplete: "off" });
    const title = element("label", { htmlFor: input.id }, "Note");
    const other = element("button", { type: "button", className: "link", hidden: true });
    const cancel = element("button", { type: "button", className: "button", onclick: () => close(false) }, "Cancel");
    const buttons = element("div", { className: "row" }, element("button", { className: "button primary" }, "Save"), cancel, other);
    const form = element("form", {}, title, input, buttons);
    form.onsubmit = (event) => {
      event.preventDefault();
      close(true);
    };
    const dialog = element("dialog", { id: "note", oncancel: () => close(true) }, form);
    dialog.addEventListener("click", (event) => event.target === dialog && event.detail < 2 && close(true));
    let gates = [];

    function aim(choices) {
      const earlier = gates[0]?.note ?? "";
      const typed = input.value.startsWith(earlier) ? input.value.slice(earlier.length).trimStart() : input.value;
      gates = choices;
      input.value = gates[0].note ? `${gates[0].note} ${typed}` : typed;
      title.textContent = `Note on ${gates[0].name}`;
      other.hidden = gates.length < 2;
      other.textContent = `Put it on ${gates.at(-1).name} instead`;
    }

    function close(saving) {
      dialog.close();
      dialog.remove();
      window.onpagehide = null;
      const [note, replaces] = [input.value.trim(), gates[0].note];
      if (saving && note !== replaces) save("note", gates[0], note, { replaces });
    }

    window.onpagehide = () => close(true);
    other.onclick = () => {
      aim(gates.toReversed());
      input.focus();
    };
    document.body.appendChild(dialog).showModal();
    aim(noteChoices());
  }

  const onOpenGate = (act) => (argument) => (openGate() ? act(argument) : app.toast("No gate is open yet, so the key did nothing.", true));
  app.commands = { ...app.commands, verdict: onOpenGate(giveVerdict), move: onOpenGate(move), note: onOpenGate(writeNote) };

  // The card always names the gate that a key would act on.
  function follow() {
    if (app.view?.page !== "review") judged = null;
    if (!card()) return;
    const gate = openGate();
    const text = gate?.drawn ? "" : gate ? `${gate.name}\n${gate.reason || "…"}` : "…";
    const coming = card().querySelector(".coming");
    if (coming.textContent !== text) coming.textContent = text;
    if (judged && judged.next !== keyOf(app.view)) judged = null;
    if (judged && gate?.drawn) judged.shownAt ??= Date.now();
  }

  document.addEventListener("gatescope:view", follow);
  new MutationObserver(follow).observe(document.documentElement, {
    subtree: true,
    childList: true,
    attributeFilter: ["data-queue"],
  });
})(window.gatescope);
