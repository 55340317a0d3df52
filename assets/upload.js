// Uploads, one file after another. Their box lies outside the page, so the user can go on meanwhile.
window.gatescope ??= {};

((app) => {
  const zone = () => document.getElementById("upload-zone");
  const isHidden = (path) => path.split("/").some((part) => part.startsWith("."));
  const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString("en", { maximumFractionDigits: 1 })} MB`;
  const plural = (count) => `${count} file${count === 1 ? "" : "s"}`;
  let running = null;

  /** @type {App["element"]} */
  const element = (...parts) => app.element(...parts);
  const button = (text, onclick) => element("button", { className: "button", onclick }, text);

  function showBox(...children) {
    document.getElementById("upload-box")?.remove();
    return document.body.appendChild(element("div", { id: "upload-box", role: "status" }, ...children));
  }

  function ask(method, query, file, onProgress) {
    return new Promise((resolve) => {
      const request = new XMLHttpRequest();
      running.request = request;
      request.open(method, `/upload?${new URLSearchParams(query)}`);
      request.responseType = "json";
      request.upload.onprogress = onProgress;
      request.onloadend = () => resolve(request.response || { refused: "did not arrive. Upload it again." });
      request.send(file);
    });
  }

  // A chosen folder becomes the new one; loose files need a name for it.
  function destination(files) {
    const { folder, into } = zone().dataset;
    if (into !== "new") return { folder, study: folder, rename: (path) => path };
    const tops = new Set(files.map(({ path }) => (path.includes("/") ? path.split("/")[0] : "")));
    const own = tops.size === 1 ? [...tops][0] : "";
    const name = /** @type {HTMLInputElement} */ (document.getElementById("upload-name")).value.trim() || own;
    const rename = (path) => `${name}/${own ? path.slice(own.length + 1) : path}`;
    return name && { folder, study: folder === "." ? name : `${folder}/${name}`, rename, isNew: true };
  }

  async function upload(chosen) {
    const files = chosen.filter(({ path }) => !isHidden(path));
    if (running) return app.toast("Wait until the upload under way has ended.", true);
    if (!files.length) return app.toast("There is no file to upload.", true);
    const target = destination(files);
    if (!target) return app.toast("Type a name for the new folder, and choose the files again.", true);

    running = { cancelled: false };
    if (target.isNew) {
      const { refused } = await ask("GET", { folder: target.folder, name: target.rename(files[0].path), new: 1 });
      if (refused) {
        running = null;
        return conclude("Nothing was copied.", [refused]);
      }
    }
    const total = files.reduce((sum, { file }) => sum + file.size, 0);
    const [text, bar] = [element("p"), element("progress", { max: total || 1, value: 0 })];
    const cancel = button("Cancel", () => {
      running.cancelled = true;
      running.request.abort();
    });
    showBox(text, element("div", { className: "row" }, bar, cancel));
    const refusals = [];
    let [done, copied] = [0, 0];
    for (const [place, { path, file }] of files.entries()) {
      const progress = ({ loaded }) => {
        bar.value = done + loaded;
        text.textContent = `${path} (${place + 1} of ${files.length}) · ${megabytes(bar.value)} of ${megabytes(total)}`;
      };
      progress({ loaded: 0 });
      const query = { folder: target.folder, name: target.rename(path), size: file.size };
      let { refused } = await ask("GET", query);
      if (!refused) ({ refused } = await ask("PUT", query, file, progress));
      if (running.cancelled) break;
      if (refused) refusals.push(`${path}: ${refused}`);
      else copied += 1;
      done += file.size;
    }
    conclude(`${running.cancelled ? "Cancelled. " : ""}${copied} of ${plural(files.length)} copied.`, refusals, copied && target);
    running = null;
  }

  function conclude(summary, refusals, target) {
    const close = () => box.remove();
    const open = button("Open the folder", () => {
      close();
      app.setView({ page: "overview", study: target.study });
    });
    open.classList.add("primary");
    const box = showBox(
      element("p", {}, summary),
      element("ul", { className: "notes" }, ...refusals.map((line) => element("li", {}, line))),
      element("div", { className: "row" }, target ? open : "", button("Close", close)),
    );
    app.redraw((tile) => ["setup/steps", "setup/folder-open"].includes(tile.dataset.tile));
  }

  async function filesBelow(entry) {
    const path = entry.fullPath.slice(1);
    if (isHidden(path)) return [];
    if (entry.isFile) return [{ path, file: await new Promise((done, fail) => entry.file(done, fail)) }];
    const [reader, found] = [entry.createReader(), []];
    for (;;) {
      const batch = await new Promise((done, fail) => reader.readEntries(done, fail));
      if (!batch.length) return found;
      for (const child of batch) found.push(...(await filesBelow(child)));
    }
  }

  document.addEventListener("click", (event) => {
    const kind = event.target.closest("[data-upload]")?.dataset.upload;
    if (!kind) return;
    const input = element("input", { type: "file", multiple: true, webkitdirectory: kind === "folder" });
    input.onchange = () => upload([...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
    input.click();
  });

  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    document.addEventListener(type, (event) => {
      if (!zone()?.contains(event.target)) return;
      event.preventDefault();
      zone().classList.toggle("over", type === "dragover");
      if (type !== "drop") return;
      const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
      Promise.all(entries.map(filesBelow)).then(
        (lists) => upload(lists.flat()),
        () => app.toast("The browser could not read what was dropped. Use the buttons.", true),
      );
    });
  }

  window.addEventListener("beforeunload", (event) => running && event.preventDefault());
})(window.gatescope);
