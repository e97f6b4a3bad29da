"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const figure = new Intl.NumberFormat("en").format;
const alphabetical = new Intl.Collator("en", { numeric: true }).compare;

// An element with some properties. Strings among the children stay text.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function button(text, onclick, className = "") {
  return make("button", { type: "button", onclick, className }, text);
}

function counted(number, singular, plural = `${singular}s`) {
  return `${figure(number)} ${number === 1 ? singular : plural}`;
}

async function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (x) => x.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}
