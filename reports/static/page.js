// Brings a page to life, and keeps it as its address says. Without a script, each list's leaders read.

const page = {
  async start() {
    const index = await Index.of(document.getElementById("index"));
    const lists = await Promise.all(all("main .list[data-name]").map((x) => List.of(x, this.keyOf(x, ".list"), index)));
    const others = this.loose(index).map((x) => index.entry(x));
    Object.assign(this, { index, lists, others, entries: [...lists.flatMap((x) => x.rows), ...others] });
    const named = new Set(index.attributes.map((x) => x.name));
    for (const { about, words } of this.entries.map((x) => x.element.dataset)) {
      if (words && !named.has(about)) index.attributes.push({ name: about, label: words });
    }
    this.furnish();
    this.offerFilters();
    this.offerPrinting();
    marking.start();
    this.draw();
    document.body.classList.add("ready");
  },

  // What can be found outside the lists: findings, and each smallest block that neither holds one nor repeats one.
  loose(index) {
    const findings = all("main > section [id]").filter((x) => x.id in index.findings && !x.closest(".list"));
    const blocks = all("main > section > :is(div, figure, details, ul):not(.quiet), main .card, .profile, .changes li");
    const taken = new Set([...findings, ...blocks, ...all(".list")]);
    const holdsOne = (x) => all("[id], .card, .profile, .list, li", x).some((y) => taken.has(y));
    const repeatsOne = (x) => x.matches(".card") && x.querySelector("a")?.getAttribute("href").slice(1) in index.findings;
    return [...findings, ...blocks.filter((x) => !findings.includes(x) && !x.closest(".list, #summary") && !holdsOne(x) && !repeatsOne(x))];
  },

  // A name for an element that has none: the id around it, and its number there.
  keyOf(element, selector) {
    const around = element.parentElement.closest("[id]") ?? document.body;
    return `${around.id}.${all(selector, around).indexOf(element)}`;
  },

  // Links and decisions for the cards.
  furnish() {
    const byId = new Map(this.entries.map((x) => [`#${x.element.id}`, x]));
    for (const entry of this.others.filter((x) => x.element.id in this.index.findings)) {
      entry.element.prepend(linkTo(entry.element));
      marking.offer(entry.element.closest(".card"), entry);
    }
    for (const card of all("main article.card:not([id])")) {
      const entry = byId.get(card.querySelector("a")?.getAttribute("href"));
      if (entry) marking.offer(card, entry);
    }
  },

  offerFilters() {
    const form = document.getElementById("find");
    const standings = new Set(this.entries.flatMap((x) => x.standings));
    const attributes = [...this.index.attributes].sort((x, y) => alphabetical(x.label, y.label));
    const choices = {
      status: [...(TO_READ.every((x) => standings.has(x)) ? ["to read"] : []), ...standings].map((x) => [x, x]),
      about: attributes.map((x) => [x.name, x.label]),
    };
    for (const [name, own] of Object.entries(choices)) {
      form[name].replaceChildren(form[name].options[0], ...own.map(([value, words]) => make("option", { value }, words)));
      form[name].hidden = !own.length;
    }
    form.hidden = !this.entries.length;
    form.onsubmit = (event) => event.preventDefault();
    form.onreset = (event) => {
      event.preventDefault();
      this.narrow({ q: "", status: "", about: "", role: "" });
      form.q.focus();
    };
    form.oninput = ({ target: { name, value } }) => {
      if (name) this.narrow({ [name]: value, ...(name === "about" && { role: "" }) }, name === "q" && address.get("q"));
    };
  },

  offerPrinting() {
    const onchange = ({ target }) => {
      address.change({ print: target.checked ? "all" : "" });
      this.draw();
    };
    this.printsAll = make("input", { type: "checkbox", onchange });
    const controls = [button("Print", () => print(), "more no-print"), make("label", { className: "quiet no-print" }, this.printsAll, " with the whole report")];
    document.querySelector("#summary > header")?.append(...controls);
  },

  narrow(changes, goesOn) {
    const shown = Object.fromEntries(this.lists.map((x) => [`shown.${x.key}`, ""]));
    address.change({ ...shown, ...changes }, { goesOn: Boolean(goesOn), target: "" });
    this.draw();
    const top = document.querySelector("main").offsetTop - document.getElementById("find").offsetHeight;
    if (scrollY > top) scrollTo(0, top);
  },

  draw(isForPrint = false) {
    const [test, form] = [this.index.test(), document.getElementById("find")];
    for (const list of this.lists) list.draw(test, isForPrint);
    const [lists, others] = test ? [this.lists.filter((x) => x.matches.length), this.others.filter(test)] : [[], []];
    const found = lists.reduce((sum, x) => sum + x.matches.length, others.length);
    this.showOnly(test && [...lists, ...others].map((x) => x.element));
    for (const name of ["q", "status", "about", "role"]) if (form[name].value !== address.get(name)) form[name].value = address.get(name);
    form.role.hidden = !address.get("about");
    form.clear.hidden = !test;
    this.printsAll.checked = address.get("print") === "all";
    document.body.classList.toggle("prints-all", this.printsAll.checked || Boolean(test));
    form.querySelector("output").textContent = test ? `${figure(found)} found` : "";
    document.getElementById("filtered").textContent = test ? this.filterWords(form, found) : "";
    document.getElementById("attribute").replaceChildren(...attributeView(this.index, this.entries, address.get("about")));
    this.unfold(Boolean(test) || isForPrint);
  },

  // For a print, which lacks the search bar.
  filterWords({ q, status, about, role }, found) {
    const chosen = (select, name) => select.value && `${name} ${select.selectedOptions[0].text}`;
    const parts = [q.value.trim() && `the search “${q.value.trim()}”`, chosen(status, "the status"), chosen(about, "the attribute") + chosen(role, "")];
    return `This is not the whole report. It is filtered by ${new Intl.ListFormat("en").format(parts.filter(Boolean))}: ${figure(found)} found.`;
  },

  // Hides all but some elements, with what is around them and their headings.
  showOnly(elements) {
    const cards = [...all("main > section:not(#summary) .card"), ...this.others.map((x) => x.element).filter((x) => !x.closest(".card:not(:has(.changes))"))];
    for (const x of [...all("main > :not(#attribute), main > section > :not(h2), main > .summary > div"), ...cards]) x.classList.toggle("unmatched", Boolean(elements));
    for (let x of elements ?? []) {
      for (; x; x = x.parentElement) {
        x.classList.remove("unmatched");
        let heading = x.matches("main > section > *") && x;
        while (heading && !heading.matches("h3")) heading = heading.previousElementSibling;
        if (heading) heading.classList.remove("unmatched");
      }
    }
  },

  // The address names each <details> that is not as it was written.
  unfold(isAll) {
    const target = document.getElementById(address.target);
    for (const details of all("main details")) {
      details.asWritten ??= details.open;
      const isAsked = details.asWritten !== address.isOpen(this.keyOf(details, "details"));
      details.open = isAsked || details.contains(target) || (isAll && !details.closest(".list, .profile") && !details.matches(".quiet"));
    }
    for (const x of all(".targeted")) x.classList.remove("targeted");
    target?.classList.add("targeted");
  },

  // After a link, Back or a reload.
  follow() {
    address.read();
    this.draw();
    const target = document.getElementById(address.target);
    const isGone = Boolean(address.target) && !target;
    document.getElementById("gone").hidden = !isGone;
    if (isGone) scrollTo(0, 0);
    else if (history.state?.place) scrollTo(...history.state.place);
    else if (target) {
      target.scrollIntoView();
      target.querySelector(".anchor")?.focus({ preventScroll: true });
    } else if (address.get("about")) scrollTo(0, 0);
  },
};

address.read();
history.scrollRestoration = "manual";
Promise.all([page.start(), address.fromIri()]).then(() => {
  page.follow();
  addEventListener("popstate", () => page.follow());
  addEventListener("beforeprint", () => page.draw(document.body.matches(".prints-all, :not(:has(#summary))")));
  addEventListener("afterprint", () => page.draw());
  addEventListener("scrollend", () => address.keepPlace());
  addEventListener("click", (event) => {
    const details = event.target.closest("main summary")?.parentElement;
    if (event.target.closest("a[href]")) address.keepPlace();
    else if (details) {
      details.asWritten ??= details.open;
      const key = page.keyOf(details, "details");
      const isTurned = details.open === details.asWritten;
      const target = details.contains(document.getElementById(address.target)) ? "" : address.target;
      if (isTurned !== address.isOpen(key) || target !== address.target) address.setOpen(key, isTurned, target);
    }
  });
  // What sticks to the top of the window must not cover a column's name, a link's target or the focus.
  const bar = document.getElementById("find");
  const covered = () => (getComputedStyle(bar).position === "sticky" ? bar.offsetHeight : 0);
  new ResizeObserver(() => document.body.style.setProperty("--bar", `${covered()}px`)).observe(bar);
  addEventListener("focusin", ({ target }) => {
    if (!target.matches("main :focus-visible:not(thead *, .scroll)")) return;
    const head = target.closest(".list")?.querySelector("thead").offsetHeight ?? 0;
    scrollBy(0, Math.min(0, target.getBoundingClientRect().top - covered() - head - 4));
  });
});
