// Brings a page to life, and keeps it as its address says. Without a script, each list's leaders read.

const page = {
  async start() {
    const index = await Index.of(document.getElementById("index"));
    const lists = await Promise.all(all(".list[data-name]").map((x) => List.of(x, this.keyOf(x, ".list"), index)));
    const loose = all("main > section [id], .profile, .changes li").filter((x) => !x.closest(".list") && (x.id in index.findings || !x.id));
    const others = loose.map((x) => index.entry(x));
    Object.assign(this, { index, lists, others, entries: [...lists.flatMap((x) => x.rows), ...others] });
    const named = new Set(index.attributes.map((x) => x.name));
    for (const { about, words } of this.entries.map((x) => x.element.dataset)) {
      if (words && !named.has(about)) index.attributes.push({ name: about, label: words });
    }
    this.furnish();
    this.offerFilters();
    marking.start();
    this.draw();
    document.body.classList.add("ready");
  },

  // A name for an element that has none: the id around it, and its number there.
  keyOf(element, selector) {
    const around = element.parentElement.closest("[id]") ?? document.body;
    return `${around.id}.${all(selector, around).indexOf(element)}`;
  },

  // Links and decisions for the cards.
  furnish() {
    const byId = new Map(this.entries.map((x) => [`#${x.element.id}`, x]));
    for (const entry of this.others.filter((x) => x.element.id)) {
      entry.element.prepend(linkTo(entry.element));
      marking.offer(entry.element.closest(".card"), entry);
    }
    for (const card of all("article.card:not([id])")) {
      const entry = byId.get(card.querySelector("a")?.getAttribute("href"));
      if (entry) marking.offer(card, entry);
    }
  },

  offerFilters() {
    const form = document.getElementById("find");
    const standings = new Set(this.entries.map((x) => x.standing).filter(Boolean));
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

  narrow(changes, goesOn) {
    const shown = Object.fromEntries(this.lists.map((x) => [`shown.${x.key}`, ""]));
    address.change({ ...shown, ...changes }, Boolean(goesOn));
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
    form.querySelector("output").textContent = test ? `${figure(found)} found` : "";
    document.getElementById("attribute").replaceChildren(...attributeView(this.index, this.entries, address.get("about")));
    this.unfold(Boolean(test) || isForPrint);
  },

  // Hides all but some elements, with what is around them and their headings.
  showOnly(elements) {
    const cards = this.others.map(({ element }) => element.closest(".card:not(:has(.changes))") ?? element);
    for (const x of [...all("main > :not(#attribute), main > section > :not(h2)"), ...cards]) x.classList.toggle("unmatched", Boolean(elements));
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
    if (history.state?.place) scrollTo(...history.state.place);
    else if (target) {
      target.scrollIntoView();
      target.querySelector(".anchor")?.focus({ preventScroll: true });
    } else if (address.get("about")) scrollTo(0, 0);
  },
};

address.read();
history.scrollRestoration = "manual";
page.start().then(() => {
  page.follow();
  addEventListener("popstate", () => page.follow());
  addEventListener("beforeprint", () => page.draw(true));
  addEventListener("afterprint", () => page.draw());
  addEventListener("scrollend", () => address.keepPlace());
  addEventListener("click", (event) => {
    const details = event.target.closest("main summary")?.parentElement;
    if (event.target.closest("a[href]")) address.keepPlace();
    else if (details) {
      details.asWritten ??= details.open;
      const key = page.keyOf(details, "details");
      if ((details.open === details.asWritten) !== address.isOpen(key)) address.toggle(key);
    }
  });
});
