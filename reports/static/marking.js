// The three things that an expert can say of a finding. A published page cannot write, so it keeps
// the lines for a download. The workbench replaces `choices` and `save`.

const RULINGS = { known: "We knew this", dismiss: "Not real, or of no interest", "follow up": "Worth following up" };

// Where a browser lets a page store nothing, marks last as long as the page.
const stored = {
  values: {},
  get(key) {
    try {
      return (this.values[key] ??= JSON.parse(localStorage.getItem(`fourfold ${key}`)));
    } catch {
      return null;
    }
  },
  set(key, value) {
    this.values[key] = value;
    try {
      localStorage.setItem(`fourfold ${key}`, JSON.stringify(value));
    } catch {}
  },
};

const marking = {
  // By a finding's subject, the ruling on it and its line.
  get marks() {
    return stored.get(document.body.dataset.report) ?? {};
  },

  set marks(marks) {
    stored.set(document.body.dataset.report, marks);
    for (const place of all(".decide")) this.fill(place, place.entry);
    this.count();
  },

  offer(parent, entry) {
    if (!parent || !entry.subject) return;
    this.fill(parent.querySelector(":scope > .decide") ?? parent.appendChild(make("div", { className: "decide", entry })), entry);
  },

  fill(place, entry) {
    const ruling = this.marks[entry.subject]?.ruling ?? "";
    if (place.dataset.ruling === ruling) return;
    const undo = () => (this.marks = Object.fromEntries(Object.entries(this.marks).filter(([x]) => x !== entry.subject)));
    const hadFocus = place.contains(document.activeElement);
    place.dataset.ruling = ruling;
    place.replaceChildren(...(ruling ? [make("b", {}, RULINGS[ruling]), button("Undo", undo)] : this.buttons(entry)));
    if (hadFocus) place.querySelector("button").focus();
  },

  buttons(entry) {
    return Object.entries(RULINGS).map(([ruling, words]) => button(words, ({ target }) => this.ask(entry, ruling, target)));
  },

  ask(entry, ruling, opener) {
    this.dialog(RULINGS[ruling], [sentenceOf(entry)], () => this.choices(entry, ruling), (form) => this.save(entry, ruling, form, opener));
  },

  // A dialog that asks for a note and a name, below whatever `choices` gives.
  async dialog(title, content, choices, save) {
    const [waiting, fault] = [make("p", { className: "quiet", role: "status" }, "Working out the effect…"), make("p", { className: "fault", role: "alert" })];
    const name = make("input", { name: "name", required: true, value: stored.get("name") ?? "", autocomplete: "name" });
    const submit = make("button", { className: "main", disabled: true }, "Save");
    const form = make(
      "form",
      {},
      ...content,
      waiting,
      make("label", {}, "Why? ", make("textarea", { name: "note", rows: 2, autofocus: true })),
      make("label", {}, "Your name ", name),
      fault,
      make("div", { className: "actions" }, submit, button("Cancel", () => dialog.close())),
    );
    const dialog = showDialog(title, form);
    const attempt = (work) => work().catch((error) => (fault.textContent = error.message));
    form.onsubmit = (event) => {
      event.preventDefault();
      stored.set("name", name.value);
      submit.disabled = true;
      attempt(async () => {
        const done = await save(Object.fromEntries(new FormData(form)));
        dialog.close();
        await done?.();
      }).then(() => (submit.disabled = false));
    };
    await attempt(async () => {
      waiting.after(...(await choices()));
      submit.disabled = false;
    });
    waiting.remove();
  },

  choices() {
    return [make("p", { className: "quiet" }, "This goes for the findings that say the same too. It stays in this browser until you download your marks.")];
  },

  save(entry, ruling, { name, note }) {
    const line = `${ruling} ${entry.subject} by ${JSON.stringify(name)}` + (note ? ` note ${JSON.stringify(note)}` : "");
    return () => (this.marks = { ...this.marks, [entry.subject]: { ruling, line } });
  },

  count() {
    const [lines, link] = [Object.values(this.marks).map((x) => `${x.line}\n`), document.getElementById("marks")];
    if (!link) return;
    link.hidden = !lines.length;
    if (link.hidden) return;
    link.textContent = `Download ${counted(lines.length, "mark")} for the analyst`;
    link.href = `data:text/plain;charset=utf-8,${encodeURIComponent(lines.join("").toWellFormed())}`;
  },

  start() {
    const toggle = document.getElementById("marking");
    if (!toggle) return;
    toggle.onchange = () => document.body.classList.toggle("marking", toggle.checked);
    toggle.checked ||= Object.keys(this.marks).length > 0;
    toggle.onchange();
    this.count();
  },
};

function sentenceOf({ element }) {
  const words = (element.querySelector(".what, p") ?? element).cloneNode(true);
  for (const x of all("button, .anchor, .decide, .series, code, .quiet, svg", words)) x.remove();
  return make("p", {}, ...words.childNodes);
}

function showDialog(title, ...content) {
  const dialog = make("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, make("h2", {}, title), ...content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
