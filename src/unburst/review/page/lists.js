// The labels to choose from, their counts, and the queue of items.

const MOST_CHOICES = 20;
const queue = data.items.map(() => make("li"));
let onlyLabel = null; // if the queue is narrowed to one

const isNearMiss = ({ score }) => score !== null && score < data.threshold;
const isListed = (number) => onlyLabel === null || data.items[number].label === onlyLabel;
const scoreText = (score) => String(+score.toPrecision(3));

function labelName(tag, label, labels) {
  return Object.assign(colored(make(tag, "name", label), labels.indexOf(label)), { title: label });
}

function drawChoices(labels) {
  const current = standing(state.at).label;
  const choices = labels.slice(0, MOST_CHOICES).map((label, n) => {
    const choice = make("button", label === current ? "current" : "");
    choice.append(labelName("span", label, labels), ...(n < 9 ? [make("kbd", "", n + 1)] : []));
    choice.onclick = () => accept(label);
    return choice;
  });
  $("choices").replaceChildren(...choices);
  $("labels").replaceChildren(...labels.map((label) => new Option(label)));
}

function drawCounts(labels) {
  const counts = new Map(labels.map((label) => [label, { yes: 0, no: 0, open: 0 }]));
  for (const { label, verdict } of verdictRows()) counts.get(label)[verdict]++;
  data.items.forEach(({ label }, n) => (counts.get(label).open += !state.answers[n]));
  const rows = [...counts].map(([label, { yes, no, open }]) => {
    const row = make("tr", label === onlyLabel ? "current" : "");
    row.append(labelName("td", label, labels), ...[yes, no, open].map((n) => make("td", "", n)));
    row.onclick = () => narrowTo(label === onlyLabel ? null : label);
    return row;
  });
  $("counts").replaceChildren(...rows);
}

/** Only the rows that have changed are drawn again. */
function drawQueue(labels) {
  queue.forEach((row, number) => {
    const [item, { label, verdict }] = [data.items[number], standing(number)];
    const className = `${verdict} ${number === state.at ? "current" : ""}`;
    row.hidden = !isListed(number);
    if (row.className === className && row.firstChild.textContent === label) return;
    row.className = className;
    row.replaceChildren(
      labelName("span", label, labels),
      make("span", "faint", isNearMiss(item) ? "near miss" : ""),
      make("span", "faint", item.score === null ? "" : item.score.toFixed(2)),
    );
  });
  const list = $("queue"); // on a narrow screen, scrollIntoView would move the whole page
  const top = queue[state.at].offsetTop - list.offsetTop;
  list.scrollTop = clamp(list.scrollTop, top - list.clientHeight / 2, top - 60);
}

function drawAbout(labels) {
  const [item, now] = [data.items[state.at], standing(state.at)];
  const side = isNearMiss(item) ? "a near miss, below" : "above";
  $("label").replaceChildren(labelName("span", now.label, labels));
  $("verdict").className = $("screen").className = now.verdict;
  const accepted = now.label === item.label ? "Accepted" : "Relabelled";
  $("verdict").textContent = { yes: accepted, no: "Rejected" }[now.verdict] ?? "";
  $("score").textContent =
    item.score === null
      ? ""
      : `Score ${scoreText(item.score)}, ${side} the threshold of ${scoreText(data.threshold)}`;
  $("file").textContent = data.files[item.file].name;
  $("file").title = data.files[item.file].path;
}

function drawProgress() {
  const checked = Object.keys(state.answers).length;
  Object.assign($("progress"), { max: data.items.length, value: checked });
  $("checked").textContent = `${checked} of ${data.items.length} checked`;
  $("undo").disabled = !state.history.length;
  $("save").disabled = !checked;
  $("save").classList.toggle("unsaved", checked > 0 && !state.isSaved);
}

/** What was known of the item's file, and its other items unless they are rejected or missed. */
function othersInFile(labels) {
  const { file } = data.items[state.at];
  const items = data.items.flatMap((item, number) => {
    if (item.file !== file || number === state.at) return [];
    const now = standing(number);
    const isOpen = !now.verdict && !isNearMiss(item);
    return isOpen || now.verdict === "yes" ? [{ ...now, isOpen }] : [];
  });
  const others = [...data.files[file].known, ...items];
  return others.map((other) => ({ ...other, color: labels.indexOf(other.label) }));
}
