// The state of a page is in its address, after the #, so links, reload and Back work from disk too.
// "#row?q=male&status=new" has the element to go to, and then the settings.

const address = {
  target: "",
  settings: new URLSearchParams(),

  read() {
    const [, target, settings] = location.hash.match(/^#?([^?]*)\??(.*)$/);
    this.target = new URLSearchParams(`x=${target}`).get("x");
    this.settings = new URLSearchParams(settings);
  },

  // The IRI of a question or a finding leads here as a fragment, and its anchor is a hash of it.
  async fromIri() {
    const [, part] = location.hash.match(/^#(question(?:\/[^/?]+){1,2}|(?=period$|data$|\w+\/))/) ?? [];
    if (part === undefined || !document.body.dataset.report) return;
    const iri = `${document.body.dataset.report}/${part}`.replace("#", "/");
    const hash = part && (await crypto.subtle?.digest("SHA-256", new TextEncoder().encode(iri)));
    const digits = Array.from(new Uint8Array(hash || 0).slice(0, 6), (x) => x.toString(16).padStart(2, "0"));
    history.replaceState(null, "", hash ? `#n${digits.join("")}` : "#");
  },

  get(name) {
    return this.settings.get(name) ?? "";
  },

  // The address with some settings changed. An empty one is left out.
  with(changes, target = "") {
    const settings = new URLSearchParams(this.settings);
    for (const [name, value] of Object.entries(changes)) value ? settings.set(name, value) : settings.delete(name);
    return `#${encodeURIComponent(target)}${settings.size ? `?${settings}` : ""}`;
  },

  // Each change is a step for Back, unless it only goes on with the last.
  change(changes, { goesOn = false, target = this.target } = {}) {
    if (!goesOn) this.keepPlace();
    history[goesOn ? "replaceState" : "pushState"](history.state, "", this.with(changes, target));
    this.read();
  },

  isOpen(key) {
    return this.get("open").split(" ").includes(key);
  },

  setOpen(key, isOpen, target = this.target) {
    const others = this.get("open").split(" ").filter((x) => x && x !== key);
    this.change({ open: (isOpen ? [...others, key] : others).join(" ") }, { target });
  },

  // Rows are drawn after the browser has tried to scroll back, so the page does that itself.
  keepPlace() {
    history.replaceState({ place: [scrollX, scrollY] }, "");
  },
};
