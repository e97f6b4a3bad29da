// Which findings meet the search, the status and the attribute that the address names.

const TO_READ = ["new", "conflict"];
const SET_ASIDE = ["known", "dismissed", "followed", "redundant"];
const NO_SPACES = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// The page's attributes, and by its id each finding's standing, causes, effects and subject.
class Index {
  static async of(element) {
    const { attributes, findings } = element ? JSON.parse(await unpacked(element.textContent)) : { attributes: [], findings: {} };
    return Object.assign(new Index(), { attributes: attributes.map(([name, label]) => ({ name, label })), findings });
  }

  // An element as something to be found, by the words in some of its parts.
  entry(element, parts = [element]) {
    const [standing, causes, effects, subject] = this.findings[element.id] ?? ["", [], []];
    const words = parts.flatMap((x) => [...x.childNodes]).filter((x) => x.nodeName !== "BUTTON");
    return { element, standing, causes, effects, subject, text: folded(words.map((x) => x.textContent).join(" ")) };
  }

  named(word, spelt = folded) {
    return this.attributes.flatMap((x, i) => ([x.name, x.label].some((y) => spelt(y) === spelt(word)) ? [i] : []));
  }

  // The name of an attribute finds that attribute. Any other word finds the words that start so.
  wordTest(word, named) {
    const start = NO_SPACES.test(word) || !/^[\p{L}\p{N}]/u.test(word) ? "" : "(?<![\\p{L}\\p{N}])";
    const form = new RegExp(start + folded(word).replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "u");
    const has = (x) => named.some((i) => x.causes.includes(i) || x.effects.includes(i));
    return (x) => (named.length && x.causes.length + x.effects.length ? has(x) : form.test(x.text));
  }

  // The test that the address asks for, or null if it asks for everything.
  test() {
    const [search, status, role] = [address.get("q").trim(), address.get("status"), address.get("role")];
    // Among other words a name must be spelt exactly, so that "at most" is not about AT.
    const [whole, words] = [this.named(search), search.split(/\s+/).filter(Boolean)];
    const tests = whole.length ? [this.wordTest(search, whole)] : words.map((x) => this.wordTest(x, this.named(x, String)));
    if (status) tests.push((x) => (status === "to read" ? TO_READ : [status]).includes(x.standing));
    if (address.get("about")) {
      const i = this.attributes.findIndex((x) => x.name === address.get("about"));
      const [isCause, isEffect] = [(x) => x.causes.includes(i), (x) => x.effects.includes(i)];
      const roles = { effect: isEffect, cause: (x) => isCause(x) && x.effects.length > 0 };
      const isItsOwn = (x) => x.element.dataset.about === address.get("about");
      tests.push((x) => isItsOwn(x) || (roles[role]?.(x) ?? (isCause(x) || isEffect(x))));
    }
    return tests.length ? (x) => tests.every((test) => test(x)) : null;
  }
}
