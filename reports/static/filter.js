// Which findings meet the search, the status and the attribute that the address names.

const TO_READ = ["new", "conflict"];
const SET_ASIDE = ["known", "dismissed", "followed", "redundant"];
const NO_SPACES = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// The words that an element shows. Those of two cells do not run together.
function wordsIn(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  return node.nodeName === "BUTTON" ? "" : [...node.childNodes].map(wordsIn).join(" ");
}

// The page's attributes, and by its id each finding's standings, causes, effects and subject.
// An item has a standing for each verdict that a site gives it.
class Index {
  static async of(element) {
    const { attributes, findings } = element ? JSON.parse(await unpacked(element.textContent)) : { attributes: [], findings: {} };
    return Object.assign(new Index(), { attributes: attributes.map(([name, label]) => ({ name, label })), findings });
  }

  // An element as something to be found, by the words in some of its parts.
  entry(element, parts = [element]) {
    const [standings, causes, effects, subject] = this.findings[element.id] ?? [[], [], []];
    const text = folded([...parts.map(wordsIn), ...standings].join(" ")).replace(/\s+/g, " ");
    return { element, standings, standing: standings[0] ?? "", causes, effects, subject, text };
  }

  named(word, spelt = folded) {
    return this.attributes.flatMap((x, i) => ([x.name, x.label].some((y) => spelt(y) === spelt(word)) ? [i] : []));
  }

  // The name of an attribute finds that attribute, and a number that number. Any other word finds the words that start so.
  wordTest(word, named) {
    const [isSpaced, isNumber] = [!NO_SPACES.test(word), /(^| )\d[\d.,]*$/.test(word)];
    const start = /^\d/.test(word) ? "(?<![\\p{L}\\p{N}]|\\d[.,])" : isSpaced && /^\p{L}/u.test(word) ? "(?<![\\p{L}\\p{N}])" : "";
    const end = named.length && isSpaced ? "(?![\\p{L}\\p{N}])" : isNumber ? "(?![.,]?\\d)" : "";
    const form = new RegExp(start + folded(word).replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&") + end, "u");
    const has = (x) => named.some((i) => x.causes.includes(i) || x.effects.includes(i));
    return (x) => (named.length && x.causes.length + x.effects.length ? has(x) : form.test(x.text));
  }

  // The words of a search. A number stays with the word before it where names are made so, as in "alarm 9".
  words(search) {
    const isNumbered = (word) => this.attributes.some((x) => folded(x.label).replace(/\d.*/, "0") === `${folded(word)} 0`);
    const pairs = [...search.matchAll(/(\S+)(?: (\d\S*))?/g)];
    return pairs.flatMap(([both, word, number]) => (!number || isNumbered(word) ? both : [word, number]));
  }

  // The test that the address asks for, or null if it asks for everything.
  test() {
    const [search, status, role] = [address.get("q").trim().replace(/\s+/g, " "), address.get("status"), address.get("role")];
    // Among other words a name must be spelt exactly, so that "at most" is not about AT.
    const [whole, words] = [this.named(search), this.words(search)];
    const tests = whole.length ? [this.wordTest(search, whole)] : words.map((x) => this.wordTest(x, this.named(x, String)));
    const wanted = { "to read": TO_READ, conflict: ["conflict", "contradicted"] }[status] ?? [status];
    if (status) tests.push((x) => x.standings.some((y) => wanted.includes(y)));
    if (address.get("about")) {
      const i = this.attributes.findIndex((x) => x.name === address.get("about"));
      const [isCause, isEffect] = [(x) => x.causes.includes(i), (x) => x.effects.includes(i)];
      const roles = { effect: isEffect, cause: (x) => isCause(x) && x.effects.length > 0 };
      // What is no finding is about the attributes that it names.
      const names = this.wordTest(this.attributes[i]?.label ?? address.get("about"), [i]);
      const isItsOwn = (x) => (x.element.dataset.about ? x.element.dataset.about === address.get("about") : !role && names(x));
      tests.push((x) => isItsOwn(x) || (roles[role]?.(x) ?? (isCause(x) || isEffect(x))));
    }
    return tests.length ? (x) => tests.every((test) => test(x)) : null;
  }
}
