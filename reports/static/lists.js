// A list keeps all its rows aside, and draws those that are asked for. Each tbody is a group.

const FIRST_GROUPS = 12;
const FIRST_MATCHES = 8;
const FURTHER_GROUPS = 50;
const FEW_MATCHES = 15;

class List {
  static async of(element, key, index) {
    const packed = element.querySelector(":scope > script");
    const table = element.querySelector("table");
    const whole = packed ? make("template", { innerHTML: `<table>${await unpacked(packed.textContent)}</table>` }).content.firstChild : table;
    return new List(element, key, index, [...whole.tBodies]);
  }

  constructor(element, key, index, bodies) {
    Object.assign(this, { element, key, table: element.querySelector("table") });
    const setsAside = document.body.classList.contains("sets-aside");
    let number = 0;
    this.groups = bodies.map((body) => {
      const rows = [...body.rows].map((row) => {
        row.id ||= `${key}-${number++}`;
        return index.entry(row, all(".what, .badge", row));
      });
      return { tone: body.className, rows, isAside: setsAside && SET_ASIDE.includes(rows[0].standing) };
    });
    this.rows = this.groups.flatMap((x) => x.rows);
    this.more = button("", () => this.showMore(), "more");
    this.aside = button("", () => this.change("aside", this.get("aside") ? "" : "1"), "more");
    this.unprinted = make("p", { className: "quiet print-only" });
    element.append(this.more, " ", this.aside, this.unprinted);
    element.classList.add("live");
    if (this.rows.length > 4) this.offerSorting();
  }

  get(name) {
    return address.get(`${name}.${this.key}`);
  }

  change(name, value) {
    address.change({ [`${name}.${this.key}`]: value }, name === "sort" ? { target: "" } : {});
    this.draw(this.test);
  }

  // A key with a minus in front sorts its greatest values first.
  offerSorting() {
    const heads = all("[data-sort]", this.table.tHead);
    const turned = (key) => (key.startsWith("-") ? key.slice(1) : `-${key}`);
    const options = heads.map((x) => make("option", { value: x.dataset.sort }, x.textContent.toLowerCase()));
    this.order = make("select", { onchange: () => this.change("sort", this.order.value) }, make("option", { value: "" }, "importance"), ...options);
    this.element.prepend(make("label", { className: "order" }, "Sort by ", this.order));
    for (const head of heads) {
      const key = head.dataset.sort;
      const next = () => ({ [key]: turned(key), [turned(key)]: "" })[this.get("sort")] ?? key;
      head.replaceChildren(button(head.textContent, () => this.change("sort", next())));
    }
  }

  comparison() {
    const [key, direction] = [this.get("sort").replace(/^-/, ""), this.get("sort").startsWith("-") ? -1 : 1];
    for (const head of all("[data-sort]", this.table.tHead)) {
      const isUsed = head.dataset.sort.replace(/^-/, "") === key;
      head.setAttribute("aria-sort", !isUsed ? "none" : direction < 0 ? "descending" : "ascending");
    }
    if (this.order) this.order.value = [...this.order.options].find((x) => x.value.replace(/^-/, "") === key)?.value ?? "";
    const value = (row) => (key === "text" ? row.text.trim() : (row.element.dataset[key] ?? ""));
    return key && ((x, y) => direction * (isNaN(value(x) - value(y)) ? alphabetical(value(x), value(y)) : value(x) - value(y)));
  }

  // The groups to list, each with its rows that meet the test. A few matches stand one by one.
  chosen(test) {
    const compare = this.comparison();
    let groups = this.groups.filter((x) => !x.isAside);
    const isTarget = (row) => row.element.id === address.target;
    groups.push(...this.groups.filter((x) => x.isAside && (test || this.get("aside") || x.rows.some(isTarget))));
    if (test) {
      groups = groups.map((x) => ({ ...x, leader: x.rows[0], rows: x.rows.filter(test) })).filter((x) => x.rows.length);
      this.matches = groups.flatMap((x) => x.rows);
      if (this.matches.length <= FEW_MATCHES) groups = groups.flatMap((x) => x.rows.map((row) => ({ ...x, rows: [row] })));
      if (compare) for (const group of groups) group.rows.sort(compare);
    }
    return compare ? groups.sort((x, y) => compare(x.rows[0], y.rows[0])) : groups;
  }

  draw(test, isForPrint = false) {
    this.test = test;
    const groups = this.chosen(test);
    const usual = isForPrint || groups.length <= FIRST_GROUPS + 3 ? groups.length : test ? FIRST_MATCHES : FIRST_GROUPS;
    const target = groups.findIndex((x) => x.rows.some((row) => row.element.id === address.target));
    this.shown = Math.min(groups.length, Math.max(usual, +this.get("shown") || 0, target + 1));
    const focused = document.activeElement;
    const top = this.table.contains(focused) && focused.getBoundingClientRect().top;
    this.table.replaceChildren(this.table.tHead, ...groups.slice(0, this.shown).map((x) => this.body(x)));
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
    // While its rows are out the page is shorter, and the browser loses its place.
    if (top !== false && focused.isConnected) scrollBy(0, focused.getBoundingClientRect().top - top);

    const [rest, aside] = [groups.length - this.shown, test ? 0 : this.groups.filter((x) => x.isAside).length];
    this.element.classList.toggle("empty", !groups.length);
    this.more.hidden = !rest;
    this.more.textContent = `Show ${rest > FURTHER_GROUPS ? `${FURTHER_GROUPS} more of ${figure(rest)}` : `${rest} more`}`;
    const setAside = counted(aside, "group that is", "groups that are") + " set aside";
    this.aside.hidden = !aside;
    this.aside.textContent = `${this.get("aside") ? "Hide" : "Show"} the ${setAside}`;
    this.unprinted.textContent = rest ? `Not printed: ${figure(rest)} more.` : aside && !this.get("aside") ? `Not printed: the ${setAside}.` : "";
  }

  body({ tone, rows, leader = rows[0] }) {
    const [first, ...others] = rows.map((x) => x.element);
    const hasTarget = others.some((x) => x.id === address.target);
    const isOpen = address.isOpen(first.id) || hasTarget;
    const drawn = isOpen ? [first, ...others] : [first];
    for (const row of drawn) {
      if (!row.querySelector(".anchor")) row.querySelector(".what")?.prepend(linkTo(row));
      const fold = row.querySelector(".fold") ?? row.querySelector(".what")?.appendChild(button("", null, "fold"));
      if (!fold) continue;
      fold.dataset.words ??= fold.textContent;
      fold.hidden = row !== first || !others.length;
      fold.textContent = this.test ? counted(others.length, "more that matches", "more that match") : fold.dataset.words;
      fold.setAttribute("aria-expanded", isOpen);
      fold.onclick = () => {
        // A group that is drawn for a link's sake stays, with its leader as the target.
        address.setOpen(first.id, !isOpen, hasTarget ? first.id : address.target);
        this.draw(this.test);
      };
    }
    marking.offer(first.querySelector(".what"), leader);
    return make("tbody", { className: tone }, ...drawn);
  }

  showMore() {
    const before = this.shown;
    this.change("shown", before + FURTHER_GROUPS);
    this.table.tBodies[before].querySelector(".anchor")?.focus();
  }
}

function linkTo(element) {
  return make("a", { className: "anchor", href: `#${element.id}`, title: "Link to this", ariaLabel: "Link to this" });
}
