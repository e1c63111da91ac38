// What the person has said. All of it is marks, which are rows of a manifest with verdicts, and
// how a question stands is read from them. front_end.py describes marks and questions.
//
// An edit is {remove, add}, two lists of marks. The store keeps it, and then calls `applyEdit`.

const EDGES = ["start", "end", "xmin", "ymin", "xmax", "ymax"];
const PAIRS = [
  ["start", "end"],
  ["xmin", "xmax"],
  ["ymin", "ymax"],
];
const SAME_PLACE = 0.5; // of overlap, as in ordering.py

const marks = {
  own: new Map(), // by place
  known: new Map(), // those of other label files, which are never changed, by path
  accepted: new Map(), // the event that a question has become, by the question's place
  byPath: null, // the own ones, until the next edit
  history: [], // the edits that would undo the latest ones
  labels: [], // in the order in which they were met, which gives them their colours
};

/** Identifies a mark or a question. `_place` in label_file.py does the same. */
function placeOf(item) {
  const isComplete = item.verdict === "complete";
  return JSON.stringify([item.path, item.label, isComplete, ...EDGES.map((edge) => item[edge])]);
}

function pick(item, keys) {
  return Object.fromEntries(keys.filter((key) => key in item).map((key) => [key, item[key]]));
}

function groupBy(items, keyOf) {
  const groups = new Map(items.map((item) => [keyOf(item), []]));
  for (const item of items) groups.get(keyOf(item)).push(item);
  return groups;
}

/** Returns a label's number, which it keeps while the page is open. */
function labelNumber(label) {
  if (!marks.labels.includes(label)) marks.labels.push(label);
  return marks.labels.indexOf(label);
}

function setKnown(known) {
  marks.known = groupBy(
    known.map((mark) => ({ ...mark, isKnown: true })),
    (mark) => mark.path,
  );
}

/** Replaces the own marks. A mark that stays also stays the answer to its question. */
function setOwn(own) {
  const add = own.map((mark) => ({
    ...pick(marks.own.get(placeOf(mark)) ?? {}, ["answers"]),
    ...mark,
  }));
  applyEdit({ remove: [...marks.own.values()], add });
}

/** A mark that is added takes the place of an earlier one. */
function applyEdit({ remove, add }) {
  for (const place of [...remove, ...add].map(placeOf)) {
    marks.accepted.delete(marks.own.get(place)?.answers);
    marks.own.delete(place);
  }
  for (const mark of add) {
    marks.own.set(placeOf(mark), mark);
    if (mark.answers) marks.accepted.set(mark.answers, mark);
  }
  marks.byPath = null;
}

function inverseOf({ remove, add }) {
  const places = new Set([...remove, ...add].map(placeOf));
  return { remove: add, add: [...places].flatMap((place) => marks.own.get(place) ?? []) };
}

/** Returns a file's marks, known and own, that have this verdict. */
function marksIn(path, verdict) {
  marks.byPath ??= groupBy([...marks.own.values()], (mark) => `${mark.verdict} ${mark.path}`);
  const own = marks.byPath.get(`${verdict} ${path}`) ?? [];
  const holds = (mark) => mark.verdict === verdict && !marks.own.has(placeOf(mark));
  return [...(marks.known.get(path) ?? []).filter(holds), ...own];
}

/** Returns the events that are marked in all files. */
function allEvents() {
  const all = [...marks.known.values(), [...marks.own.values()]].flat();
  return all.filter((mark) => mark.verdict === "yes");
}

/** Returns the share of a window that lies in another. A pair of edges that is absent is open. */
function shareIn(window, other) {
  return PAIRS.filter(([low]) => low in window && low in other).reduce((share, [low, high]) => {
    const shared = Math.min(window[high], other[high]) - Math.max(window[low], other[low]);
    return share * (Math.max(shared, 0) / (window[high] - window[low] || 1));
  }, 1);
}

/** Returns the intersection of two windows over their union. */
function overlap(one, other) {
  return 1 / (1 / shareIn(one, other) + 1 / shareIn(other, one) - 1);
}

/** Returns the `complete` marks, for all labels or the item's, that hold this share of an item. */
function completeAround(item, share) {
  const holds = (mark) => ["", item.label].includes(mark.label) && shareIn(item, mark) >= share;
  return marksIn(item.path, "complete").filter(holds);
}

/** Gives questions their `key`, and the place at which a mark would say "nothing here". */
function prepared(questions) {
  return questions.map((question) => ({
    ...question,
    key: placeOf(question),
    emptyKey: placeOf({ ...question, label: "" }),
  }));
}

/** Returns the marks that answer a question. The first one decides. */
function answersTo({ key, emptyKey }) {
  return [marks.accepted.get(key), marks.own.get(key), marks.own.get(emptyKey)].filter(Boolean);
}

/** Returns "yes", "no", "unsure", or "" for a question that is open. */
function verdictOf(question) {
  return answersTo(question)[0]?.verdict ?? (completeAround(question, 0.5).length ? "no" : "");
}

/** Returns a mark as it is, and a question with its verdict and any corrections. */
function standing(item) {
  if (!item.key) return item;
  const [answer] = answersTo(item);
  return answer?.verdict === "yes" ? { ...item, ...answer } : { ...item, verdict: verdictOf(item) };
}

/**
 * Returns the edit that answers a question with "yes", "no", "unsure" or "nothing".
 * An event that is accepted under another label, or far away, also says no to the question.
 */
function answerEdit(question, verdict, event = standing(question)) {
  const asked = pick(question, ["path", "label", ...EDGES]);
  const remove = answersTo(question);
  if (verdict === "nothing") return { remove, add: [{ ...asked, label: "", verdict: "no" }] };
  if (verdict !== "yes") return { remove, add: [{ ...asked, verdict }] };
  // The model must not take its own band for one that a person has stated.
  const band = event.low === question.low && event.high === question.high ? [] : ["low", "high"];
  const accepted = pick(event, ["path", "label", ...EDGES, ...band, "others"]);
  const isOther = event.label !== question.label || overlap(event, question) < SAME_PLACE;
  const rejected = isOther ? [{ ...asked, verdict: "no" }] : [];
  return { remove, add: [...rejected, { ...accepted, verdict, answers: question.key }] };
}
