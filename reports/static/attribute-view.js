// One attribute's view: what drives it, and what it drives.

function attributeView(index, entries, name) {
  const own = index.attributes.findIndex((x) => x.name === name);
  if (own < 0) return [];
  const { label } = index.attributes[own];
  const parts = [
    [`What drives ${label}`, "effect", (x) => (x.effects.includes(own) ? x.causes : [])],
    [`What ${label} drives`, "cause", (x) => (x.causes.includes(own) ? x.effects : [])],
    [`What ${label} comes with`, "", (x) => (x.causes.includes(own) && !x.effects.length ? x.causes.filter((i) => i !== own) : [])],
  ];
  const cards = parts.map(([title, role, partners]) => {
    const found = entries.filter((x) => partners(x).length);
    if (!role && !found.length) return "";
    const link = make("a", { href: address.with({ role }), className: "to-site" }, `List ${counted(found.length, "finding")}`);
    const lines = partnerLines(index, found, partners);
    return make("div", { className: "card" }, make("h3", {}, title), ...lines, make("p", {}, found.length ? role && link : "Nothing that was found."));
  });
  const caution = make("p", { className: "quiet" }, "A finding shows that things go together. Which is the cause is for you to say.");
  return [make("h2", {}, label), make("div", { className: "summary" }, ...cards), caution];
}

// A line for each partner, with a link to its simplest finding.
function partnerLines(index, found, partners) {
  const byPartner = new Map();
  for (const entry of found) {
    for (const i of partners(entry)) byPartner.has(i) ? byPartner.get(i).push(entry) : byPartner.set(i, [entry]);
  }
  const size = (x) => x.causes.length + x.effects.length;
  const lines = [...byPartner].map(([i, own]) => ({ i, own, best: own.reduce((x, y) => (size(y) < size(x) ? y : x)) }));
  lines.sort((x, y) => size(x.best) - size(y.best) || y.own.length - x.own.length);
  const line = ({ i, own, best }) =>
    make(
      "p",
      {},
      make("a", { href: `#${best.element.id}`, className: "to-site" }, make("b", {}, index.attributes[i].label)),
      " ",
      best.standing && make("span", { className: `badge ${best.standing.replaceAll(" ", "-")}` }, best.standing),
      make("span", { className: "quiet" }, ` ${counted(own.length, "finding")}${size(best) > 2 ? ", only with others" : ""}`),
    );
  const rest = lines.length > 12 && make("p", { className: "quiet" }, `And ${lines.length - 12} more.`);
  return [...lines.slice(0, 12).map(line), rest];
}
