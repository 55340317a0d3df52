// The Gates page's questions: what a drawn shape is for, and which samples a change goes to.
window.gatescope ??= {};
window.gatescope.gates ??= {};

((app, gates) => {
  const input = (properties) => app.element("input", { autocomplete: "off", ...properties });
  const labelled = (...children) => app.element("label", {}, ...children);

  // Options are `[value, label]`; the first one is chosen.
  function radios(name, legend, options) {
    const items = options.map(([value, label], k) => labelled(input({ type: "radio", name, value, checked: !k }), label));
    return app.element("fieldset", { hidden: options.length < 2 }, app.element("legend", {}, legend), ...items);
  }

  function sampleOptions(plot, { own = true } = {}) {
    const others = gates.chosen().filter((sample) => sample !== plot.sample).length;
    const chosen = others ? [["chosen", `${own ? "This sample and the" : "The"} ${others} ticked in the grid`]] : [];
    const all = plot.samples.length > 1 ? [["all", `All ${plot.samples.length} samples`]] : [];
    return own ? [["own", `Only ${plot.sample}`], ...chosen, ...all] : [...chosen, ...all];
  }

  const samplesOf = (plot, answer) => ({ own: [plot.sample], chosen: [plot.sample, ...gates.chosen()], all: "all" })[answer];

  // Shows a form, and has `send` press an action with its answers. If that is refused, the form
  // stays with the reason. Resolves when it has closed.
  function ask(title, verb, fields, send, changed) {
    const { element } = app;
    const [refusal, submit] = [element("p", { className: "refusal", role: "alert" }), element("button", { className: "button primary" }, verb)];
    const cancel = element("button", { type: "button", className: "button", onclick: () => dialog.close() }, "Cancel");
    const form = element("form", {}, element("h2", {}, title), ...fields, refusal, element("div", { className: "row" }, submit, cancel));
    const dialog = element("dialog", { className: "gate-form" }, form);
    const answers = () => ({ ...Object.fromEntries(new FormData(form)), operands: new FormData(form).getAll("operands") });
    form.onchange = () => changed?.(answers(), form);
    form.onsubmit = async (event) => {
      event.preventDefault();
      submit.disabled = true;
      const { error } = await send(answers());
      submit.disabled = false;
      refusal.textContent = error ?? "";
      if (!error) dialog.close();
    };
    changed?.(answers(), form);
    document.body.appendChild(dialog).showModal();
    const text = /** @type {HTMLInputElement} */ (form.querySelector("input:not([type]):enabled"));
    (text ?? submit).focus();
    text?.select();
    return new Promise((closed) => (dialog.onclose = () => closed(dialog.remove())));
  }

  gates.nameDrawing = (plot, shapes) => {
    const [x, y] = plot.axes.map(({ title }) => title);
    const { gate, name, present, isChild, isList } = plot.selected ?? {};
    const place = `in ${plot.lineage.at(-1)[1]}`;
    const where = radios("samples", "Draw it in", sampleOptions(plot));
    const send = (answers, named) =>
      app.press("draw", { ...gates.onPlot(plot), use: answers.use ?? "new", gate, shapes: named, samples: samplesOf(plot, answers.samples) });
    if (shapes.length > 1) {
      const names = gates.QUADRANT_SIGNS.map(([a, b]) => `${x}${a} ${y}${b}`);
      const fields = names.map((value, k) => input({ name: `part${k}`, value, required: true, ariaLabel: `Name of ${value}` }));
      const parts = app.element("div", { className: "quadrants" }, ...[0, 1, 3, 2].map((k) => fields[k]));
      return ask(`Four new gates ${place}`, "Save", [parts, where], (answers) => send(answers, shapes.map((shape, k) => [answers[`part${k}`], shape])));
    }
    const uses = [["new", `A new gate ${place}`]];
    if (isChild) uses[present ? "push" : "unshift"](["gate", present ? `The new shape of ${name}` : `${name}, which this sample lacks`]);
    if (isList) uses.push(["inside", `The part of ${name} to keep`], ["outside", `The part of ${name} to remove`]);
    const fields = [labelled("Name", input({ name: "name", required: true })), radios("use", "This is", uses), where];
    return ask("The shape that you drew", "Save", fields, (answers) => send(answers, [[answers.name ?? "", shapes[0]]]), ({ use }, form) => {
      form.elements.name.disabled = use !== "new";
      where.disabled = use === "inside" || use === "outside";
    });
  };

  // All events, then those of the sample's gates that are given.
  function parentList(all, chosen) {
    const options = all.map(({ gate, name, depth }) => new Option("\u2002".repeat(depth) + name, gate, false, gate === chosen));
    return app.element("select", { name: "parent" }, new Option("All events", "/"), ...options);
  }

  const BOOLEAN = [
    ["all_of", "And: in all of them"],
    ["any_of", "Or: in any of them"],
    ["none_of", "Not: in none of them"],
  ];

  const FORMS = {
    apply: ({ name, below }, plot) => [
      `Apply ${name} of ${plot.sample}`,
      "Apply",
      [
        Object.assign(radios("samples", "To", sampleOptions(plot, { own: false })), { hidden: false }),
        gates.chosen().length ? "" : app.element("p", { className: "muted" }, "To apply it to only some, tick them in the grid first."),
        below ? labelled(input({ type: "checkbox", name: "below" }), `With the ${below > 1 ? `${below} gates` : "gate"} below it`) : "",
      ],
    ],
    rename: ({ name }, plot) => [
      `Rename ${name}`,
      "Rename",
      [labelled("Name", input({ name: "name", value: name, required: true })), radios("samples", "In", sampleOptions(plot).reverse())],
    ],
    swap: ({ name, siblings }, plot) => [
      `Swap ${name}`,
      "Swap",
      [
        labelled("With", app.element("select", { name: "other", required: true }, ...siblings.map(([gate, text]) => new Option(text, gate)))),
        radios("samples", "In", sampleOptions(plot)),
      ],
    ],
    reparent: ({ name, parent, below, all }, plot) => [
      `Move ${name}${below ? ` and the ${below > 1 ? `${below} gates` : "gate"} below it` : ""}`,
      "Move",
      [
        labelled("Under", parentList(all.filter((one) => !one.dependent), parent)),
        radios("samples", "In", sampleOptions(plot).reverse()),
      ],
    ],
    combine: ({ gate, parent, all, mostCombined }, plot) => {
      const ticks = all.map((one) => labelled(input({ type: "checkbox", name: "operands", value: one.gate, checked: one.gate === gate }), one.name));
      for (const [k, tick] of ticks.entries()) tick.style.paddingLeft = `${7 * (all[k].depth - 1)}px`;
      requestAnimationFrame(() => ticks[all.findIndex((one) => one.gate === gate)].scrollIntoView({ block: "center" }));
      const fields = [
        app.element("div", { className: "operands", role: "group", ariaLabel: "Gates to combine" }, ...ticks),
        radios("how", "Take the events", [...BOOLEAN, ["combinations", `All combinations, of up to ${mostCombined} gates`]]),
        labelled("Name", input({ name: "name", required: true })),
        labelled("Within", parentList(all, parent)),
        radios("samples", "In", sampleOptions(plot).reverse()),
      ];
      const changed = ({ how, operands }, form) => {
        const many = how === "combinations";
        form.elements.name.disabled = many;
        form.querySelector(".primary").textContent = many && operands.length > 1 ? `Make ${2 ** operands.length} gates` : "Make";
      };
      return ["New Boolean gate", "Make", fields, changed];
    },
    delete: async ({ name }, plot) => {
      const scopes = { own: [plot.sample], chosen: samplesOf(plot, "chosen"), all: plot.samples };
      const { value, error } = await app.feed("removals", scopes, { ...plot.view, page: "gates" });
      if (!value) return app.toast(error ?? "The gates are still being counted. Try again in a moment.", true);
      const removal = app.element("p", { className: "removal", role: "status" });
      const fields = [radios("samples", "In", sampleOptions(plot)), removal];
      return [`Delete ${name}`, "Delete", fields, ({ samples }) => (removal.textContent = value[samples])];
    },
  };

  // The tile of the repair stays away, also while it waits, unless it was asked for this gate.
  let repair = {};
  function followRepair() {
    const { sample, gate, repair: name } = app.view ?? {};
    if (name !== repair.name) {
      repair = { name, sample, gate };
      if (name) app.toast("Looking for a better gate…");
    }
    document.documentElement.classList.toggle("repairing", Boolean(name) && sample === repair.sample && gate === repair.gate);
  }
  document.addEventListener("gatescope:view", followRepair);
  window.addEventListener("load", () => document.documentElement.classList.toggle("repairing", new URLSearchParams(location.search).has("repair")));

  app.commands = {
    ...app.commands,
    gateForm: (action) =>
      app.inTurn(
        () => gates.plot() && app.isDrawn(document.querySelector("[data-plot]")),
        async () => {
          const plot = gates.plot();
          const own = { sample: plot.sample, gate: plot.selected.gate, view: plot.view };
          const send = (answers) => app.press(action, { ...answers, ...own, samples: samplesOf(plot, answers.samples) });
          const form = await FORMS[action](plot.selected, plot);
          if (!Array.isArray(form) || document.querySelector("dialog.gate-form")) return;
          const [title, verb, fields, changed] = form;
          ask(title, verb, fields, send, changed);
        },
      ),
  };
})(window.gatescope, window.gatescope.gates);
