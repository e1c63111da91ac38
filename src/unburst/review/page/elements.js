// The page's data, and the making of elements. Users' text goes only into `textContent`.
"use strict";

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
// prettier-ignore
const COLORS = [
  "#3b9cf5", "#f58b2e", "#2fbf8f", "#e667a8", "#a184f5", "#c9b220",
  "#22b8cf", "#ef6461", "#82bd3b", "#b98b66", "#8798b5", "#d07ae8",
];
const ROW_HEIGHT = 28; // as in page.css

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share) => `${100 * share}%`;
const colorOf = (number) => COLORS[number % COLORS.length];
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function make(tag, className = "", textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function colored(element, number) {
  element.style.setProperty("--color", colorOf(number));
  return element;
}

/** Shows the elements whose `data-when` holds. "a b+c" means a, or both b and c. */
function showWhen(facts) {
  const holds = (condition) => condition.split("+").every((name) => facts[name]);
  for (const element of document.querySelectorAll("[data-when]")) {
    element.hidden = !element.dataset.when.split(" ").some(holds);
  }
}

/** Shows a message until it is closed. `action` is a button's {name, run}, or {name, step}. */
function notify(text, { action, isError = false } = {}) {
  if ([...$("notices").children].some((each) => each.firstChild.textContent === text)) return;
  const notice = make("div", isError ? "error" : "");
  notice.append(make("p", "", text));
  notice.dataset.step = action?.step;
  for (const { name, run, step } of [...(action ? [action] : []), { name: "✕" }]) {
    notice.appendChild(make("button", "", name)).onclick = () => {
      notice.remove();
      if (step) enter(step);
      run?.();
    };
  }
  $("notices").append(notice);
  return notice;
}

/** As `notify`, for news that needs no answer and goes away by itself. */
function mention(text, options) {
  const notice = notify(text, options);
  setTimeout(() => notice?.remove(), 8000);
}

/** Returns the least of 1, 2, 5, 10, 20 and so on that is not below `value`. */
function roundStep(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 5].find((factor) => factor * unit >= value) ?? 10);
}

/** Returns the multiples of `step` from `low` to `high`. */
function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

/** Writes a time in a file: 12.5 s, 1:02.5, or for a file with dates its time of day. */
function clock(file, seconds, decimals) {
  const isDated = file.origin !== null;
  const [whole, fraction] = Math.abs(seconds + (file.origin ?? 0))
    .toFixed(decimals)
    .split(".");
  const [sign, tail] = [seconds < 0 && !isDated ? "-" : "", fraction ? `.${fraction}` : ""];
  if (whole < 60 && !isDated) return `${sign}${whole}${tail} s`;
  const time = new Date(1000 * whole).toISOString();
  if (isDated) return time.slice(11, 19) + tail;
  const hours = Math.floor(whole / 3600);
  return (
    sign + (hours ? `${hours}:${time.slice(14, 19)}` : time.slice(14, 19).replace(/^0/, "")) + tail
  );
}

function dateOf(file, seconds) {
  return new Date(1000 * (file.origin + seconds)).toISOString().slice(0, 10);
}

/** A list of any length, of which only the rows in sight are made. */
class List {
  constructor(element) {
    this.element = element;
    this.items = [];
    element.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(element);
  }

  /** `rowOf` makes an item's row, and `choose` is called with one that is clicked. */
  set(items, current, rowOf, choose) {
    const hasMoved = current !== this.current;
    Object.assign(this, { items, current, rowOf, choose });
    this.draw();
    if (!hasMoved) return;
    const [top, { scrollTop, clientHeight }] = [items.indexOf(current) * ROW_HEIGHT, this.element];
    this.element.scrollTop = clamp(
      scrollTop,
      top - clientHeight + 2 * ROW_HEIGHT,
      top - ROW_HEIGHT,
    );
    this.draw();
  }

  draw() {
    const sheet = this.element.firstElementChild;
    sheet.style.height = `${this.items.length * ROW_HEIGHT}px`;
    const first = Math.floor(this.element.scrollTop / ROW_HEIGHT);
    const count = Math.ceil(this.element.clientHeight / ROW_HEIGHT) + 1;
    const rows = this.items.slice(first, first + count).map((item) => {
      const row = this.rowOf(item);
      row.classList.toggle("current", item === this.current);
      row.onpointerdown = () => this.choose(item); // a redraw may replace the row before a click
      return row;
    });
    sheet.style.paddingTop = `${first * ROW_HEIGHT}px`;
    sheet.replaceChildren(...rows);
  }
}
