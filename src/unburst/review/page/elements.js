// The page's data, and the making of elements. Users' text goes only into `textContent`.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const COLORS = [
  "#3b9cf5", "#f58b2e", "#2fbf8f", "#e667a8", "#a184f5", "#c9b220",
  "#22b8cf", "#ef6461", "#82bd3b", "#b98b66", "#8798b5", "#d07ae8",
];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share) => `${100 * share}%`;

function make(tag, className = "", textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function makeShape(tag, attributes) {
  const shape = document.createElementNS($("pose").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return shape;
}

function colored(element, number) {
  element.style.setProperty("--color", COLORS[number % COLORS.length]);
  return element;
}

function show(id, isShown) {
  $(id).toggleAttribute("hidden", !isShown);
}

/** Seconds, or from a minute on 1:02.5 and 1:00:02.5. */
function clock(seconds, decimals) {
  const [whole, fraction] = seconds.toFixed(decimals).split(".");
  const tail = fraction ? `.${fraction}` : "";
  if (whole < 60) return `${whole}${tail} s`;
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const head = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes)}`;
  return `${head}:${two(whole)}${tail}`;
}

/** The least of 1, 2, 5, 10, 20 and so on that is not below `value`. */
function roundStep(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 5, 10].find((factor) => factor * unit >= value);
}

/** Stays until the next verdict, or until it is clicked. */
function notify(text) {
  $("notice").textContent = text;
}
