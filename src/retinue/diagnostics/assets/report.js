// The report's look-up and its views. The words are in views.html, and the figures come from
// directory.py and topic_views.py. Users' text only ever enters the page as text nodes.

const FIRST_TOPICS = 12;
const PAGE = 20;
const $ = (id) => document.getElementById(id);

// The data

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const data = await unpack($("data").textContent);
const letters = new RegExp(`[${Object.keys(data.letters).join("")}]`, "g");

/** Drop case, accents and extra spaces, just as `fold` in directory.py does. */
function fold(text) {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const spelt = plain.replace(letters, (letter) => data.letters[letter]);
  return spelt.replace(/\s+/g, " ").trim();
}

// A side is the writers or words, or the readers or documents. An entry is a place in one.
const sides = Object.entries(data.sides).map(([noun, side]) => {
  const starts = [0];
  for (const length of side.lengths) starts.push(starts.at(-1) + length);
  const idKeys = side.ids.map(fold);
  const keys = side.names.map((name, entry) => (name ? fold(name) : idKeys[entry]));
  return { ...side, noun, starts, idKeys, keys };
});
const [columns, rows] = sides;

/** An entry's topics, the largest first, as a map to shares in thousandths. */
function sharesOf(side, entry) {
  const span = [side.starts[entry], side.starts[entry + 1]];
  const shares = side.shares.slice(...span);
  return new Map(side.topics.slice(...span).map((topic, i) => [topic, shares[i]]));
}

/** The `n` entries with the highest sum over their topics of `worth(topic, share, entry)`. */
function highest(side, n, worth) {
  const scored = [];
  for (let entry = 0; entry < side.ids.length; entry++) {
    let score = 0;
    for (let i = side.starts[entry]; i < side.starts[entry + 1]; i++) {
      score += worth(side.topics[i], side.shares[i], entry);
    }
    if (score > 0) scored.push({ entry, score });
  }
  scored.sort((a, b) => b.score - a.score);
  return scored.slice(0, n).map(({ entry }) => entry);
}

/** The entries that match: whole names and ids, then the starts of words, then any part. */
function find(side, text) {
  const query = fold(text);
  const words = query.split(" ");
  const [exact, whole, starts, parts, stems] = [[], [], [], [], []];
  side.keys.forEach((key, entry) => {
    if (key === query || side.idKeys[entry] === query) {
      (side.ids[entry] === text ? exact : whole).push(entry);
    } else if (words.every((word) => key.includes(word))) {
      (words.every((word) => ` ${key}`.includes(` ${word}`)) ? starts : parts).push(entry);
    } else if (side.noun === "word" && key.length >= Math.max(4, query.length - 3)) {
      if (query.startsWith(key)) stems.push(entry); // "networks" finds "network"
    }
  });
  const isWhole = exact.length + whole.length > 0;
  return { entries: exact.concat(whole, starts, parts, stems), isWhole };
}

/** Whether the data hold a name or id that the page left out. See `_left_out` in directory.py. */
function isLeftOut({ leftOut }, text) {
  if (!leftOut) return false;
  let hash = -1; // CRC-32
  for (const byte of new TextEncoder().encode(fold(text))) {
    hash ^= byte;
    for (let bit = 0; bit < 8; bit++) hash = (hash >>> 1) ^ (hash & 1 ? 0xedb88320 : 0);
  }
  hash = ~hash;
  leftOut.bytes ??= atob(leftOut.bits);
  for (let round = 0; round < leftOut.rounds; round++) {
    hash = (Math.imul(hash, 1664525) + 1013904223) >>> 0;
    const bit = hash % leftOut.size;
    if (!((leftOut.bytes.charCodeAt(bit >> 3) >> (bit & 7)) & 1)) return false;
  }
  return true;
}

// Pieces of a view

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity));
  return made;
}

/** Copy a template and fill its slots. A block whose slot has nothing is dropped. */
function fill(template, slots) {
  const copy = $(template).content.cloneNode(true);
  for (const block of copy.querySelectorAll("[data-with]")) {
    const value = slots[block.dataset.with];
    if (!value || value.length === 0) block.remove();
  }
  for (const slot of copy.querySelectorAll("[data-slot]")) {
    slot.append(...[slots[slot.dataset.slot] ?? []].flat(Infinity));
  }
  return copy;
}

const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (thousandths) => `${(thousandths / 10).toFixed(1)}%`;
const fine = (percentage) => `${percentage.toPrecision(3)}%`;
const joined = (items, gap = ", ") => items.flatMap((item, i) => (i ? [gap, item] : [item]));
const link = (query, ...text) => element("a", { href: `#${new URLSearchParams(query)}` }, text);
const nameOf = (side, entry) => side.names[entry] || side.ids[entry];
const entryLink = (side, entry) => link({ [side.noun]: side.ids[entry] }, nameOf(side, entry));
const bar = (share) => element("span", { className: "bar", style: `--share:${share}` });
const share = (thousandths) => [percent(thousandths), bar(thousandths / 1000)];

function row(labels, figures) {
  const cells = (values, className) => values.map((value) => element("td", { className }, value));
  return element("tr", {}, cells(labels, ""), cells(figures, "figure"));
}

function topicTitle(topic, length = 3) {
  const { name, members, orders } = data.topics[topic];
  const leading = Object.values(orders)[0].slice(0, length);
  return name ?? leading.map((member) => nameOf(columns, members[member])).join(", ");
}

function topicLink(topic, length) {
  if (!data.topics[topic]) return `Topic ${topic}`;
  return link({ topic }, element("b", {}, `Topic ${topic}`), " ", topicTitle(topic, length));
}

/** A copy of the map on which only some topics stand out. The first has the strongest colour. */
function mapOf(topics) {
  const map = $("map")?.cloneNode(true);
  if (!map) return null;
  const ariaLabel = `The map of topics, which marks topics ${topics.join(", ")}.`;
  for (const circle of map.children) {
    const place = topics.indexOf(Number(circle.dataset.topic));
    circle.className = place < 0 ? "" : place ? "marked" : "marked first";
    circle.firstChild.textContent = circle.dataset.topic;
  }
  map.removeAttribute("id");
  return Object.assign(map, { className: "map small", ariaLabel });
}

/** The first of some items, and a line that says so with a button for more. */
function paged(items, name, total = items.length) {
  const shown = items.slice(0, Number(address().get(name)) || PAGE);
  const onclick = () => {
    amend({ [name]: shown.length * 5 });
    const list = $(name).closest("section").querySelector("tbody, ol");
    list.children[shown.length].querySelector("a")?.focus();
  };
  const more = element("button", { type: "button", onclick }, "Show more");
  const line = element("span", { id: name }, `${number(shown.length)} of ${number(total)} shown`);
  line.hidden = shown.length === total;
  return [shown, [line, shown.length < items.length ? more : []]];
}

// The views

function topicView(topic) {
  const view = data.topics[topic];
  const rankings = Object.keys(view.orders);
  const by = rankings.find((name) => name === address().get("by")) ?? rankings[0];
  const [order, paging] = paged(view.orders[by], "members", view.numMembers);
  const tab = (name) => {
    const label = name === "together" ? "Found together" : `By ${name}`;
    const onclick = () => {
      amend({ by: name });
      $(name).focus();
    };
    return element("button", { id: name, ariaPressed: name === by, onclick }, label);
  };
  const member = (place, rank) => {
    const entry = view.members[place];
    const here = sharesOf(columns, entry).get(topic);
    const figures = [fine(view.weights[place]), here ? share(here) : ["<0.5%", bar(0)]];
    return row([rank + 1, entryLink(columns, entry)], figures);
  };
  const flow = ([other, part, lift]) => row([topicLink(other)], [share(part), lift]);
  const typical = rows && highest(rows, 8, (k, part) => (k === topic ? part : 0));
  return fill("topic-view", {
    number: topic,
    title: topicTitle(topic),
    size: view.size,
    [view.recurs ? "recurs" : "fades"]: view.runs.length > 0 && view.stability,
    [by]: true,
    rankings: rankings.map(tab),
    members: order.map(member),
    paging,
    cut: order.length === view.orders[by].length && order.length < view.numMembers && order.length,
    important: view.important?.map(([entry, importance, part]) =>
      row([entryLink(rows, entry)], [fine(importance), share(part)]),
    ),
    typical: typical?.map((e) => row([entryLink(rows, e)], [share(sharesOf(rows, e).get(topic))])),
    linksTo: view.linksTo?.map(flow),
    linksFrom: view.linksFrom?.map(flow),
    near: view.near.map(([other, likeness]) => row([topicLink(other)], [likeness])),
    map: mapOf([topic, ...view.near.map(([other]) => other)]),
    runs: view.runs.map(([run, overlap, led]) => {
      const leaders = led ? [joined(led.map((entry) => entryLink(columns, entry)))] : [];
      return row([run, ...leaders], [[overlap, bar(overlap)]]);
    }),
  });
}

function entryView(side, entry) {
  const shares = sharesOf(side, entry);
  const [topics, paging] = paged([...shares], "shares");
  const weight = (topic) => {
    const { members = [], weights = [] } = data.topics[topic] ?? {};
    const value = weights[members.indexOf(entry)];
    return value === undefined ? "small" : fine(value);
  };
  // Python's lists use every chain. Where it had no time for one, the shares here must do, and as
  // in Python an entry with few edges counts for less.
  const similar = side.similar[entry]?.filter((other) => other >= 0);
  const trust = (e) => (side.noun === "document" ? 1 : side.counts[e] / (side.counts[e] + 5));
  const overlap = (k, part, e) =>
    e !== entry && shares.has(k) ? Math.sqrt(part * shares.get(k) * trust(e)) : 0;
  const alike = similar ? [] : highest(side, data.numSimilar, overlap);
  return fill(`${side.noun}-view`, {
    title: nameOf(side, entry),
    id: side.names[entry] && side.ids[entry],
    count: counted(side.counts[entry], side.countedNoun),
    few: side.counts[entry] < 5,
    main: shares.size && topicLink(topics[0][0]),
    share: shares.size && percent(topics[0][1]),
    fame: side.fame && percent(side.fame[entry]),
    topics: topics.map(([topic, part]) =>
      row([topicLink(topic)], side === columns ? [share(part), weight(topic)] : [share(part)]),
    ),
    paging,
    similar: similar?.map((other, i) =>
      row([entryLink(side, other)], [(side.similarity[entry][i] / 100).toFixed(2)]),
    ),
    alike: alike.map((other) => row([entryLink(side, other)], [number(side.counts[other])])),
    map: shares.size && mapOf([...shares.keys()].filter((k, i) => !i || shares.get(k) >= 50)),
  });
}

function match(side, entry) {
  const facts = [counted(side.counts[entry], side.countedNoun)];
  if (side.names[entry]) facts.push(`id ${side.ids[entry]}`);
  const topics = [...sharesOf(side, entry)].slice(0, 3);
  const parts = topics.map(([k, part]) => element("li", {}, percent(part), " ", topicLink(k, 2)));
  const note = element("span", { className: "note" }, facts.join(" · "));
  return element("li", {}, entryLink(side, entry), " ", note, element("ul", {}, parts));
}

/** For a search of several names: the best match of each, and the topics that hold them all. */
function together(text) {
  const names = text.split(text.includes(",") ? "," : /\s+/).filter(fold);
  const entries = names.length > 1 ? names.map((n) => find(columns, n.trim()).entries[0]) : [];
  if (entries.length === 0 || entries.includes(undefined)) return {};
  const all = entries.map((entry) => sharesOf(columns, entry));
  const least = (topic) => Math.min(...all.map((shares) => shares.get(topic) ?? 0));
  const topics = [...all[0].keys()].filter(least).sort((a, b) => least(b) - least(a));
  const parts = (topic) => all.map((shares) => percent(shares.get(topic))).join(", ");
  const links = entries.map((entry) => entryLink(columns, entry));
  return {
    [topics.length ? "each" : "apart"]: joined(links, " and "),
    shared: topics.slice(0, PAGE).map((topic) => row([topicLink(topic)], [parts(topic)])),
  };
}

function searchView(text) {
  const query = fold(text);
  const results = sides.map((side) => ({ side, ...find(side, text.trim()) }));
  const [, prefix, digits] = query.match(/^(topic ?#?|#)?(\d+)$/) ?? [];
  const isWhole = results.some((result) => result.isWhole);
  const topics = Object.keys(data.topics).filter((topic) => {
    const name = fold(data.topics[topic].name ?? "");
    return (topic === digits && (prefix || !isWhole)) || name.includes(query);
  });
  const several = isWhole || prefix ? {} : together(text);
  const found = results.reduce((sum, { entries }) => sum + entries.length, topics.length);
  const leftOut = results.map((result) => !result.isWhole && isLeftOut(result.side, text));
  const partial = !isWhole && !leftOut.includes(true);
  const absent = partial && found === 0 && !prefix && !several.shared;
  const blocks = results.map(({ side, entries }, i) => {
    const [shown, paging] = paged(entries, `${side.noun}s`);
    const matches = shown.map((entry) => match(side, entry));
    return fill(`${side.noun}-matches`, { matches, paging, absent, partial, leftOut: leftOut[i] });
  });
  // Whichever side has the very thing that was asked for comes first.
  if (!results[0].isWhole && results[1]?.isWhole) blocks.reverse();
  $("status").textContent = `${number(found)} found`;
  return fill("search-view", {
    query: text,
    topics: topics.map((topic) => row([topicLink(topic, 6)], [data.topics[topic].size])),
    noTopic: prefix && topics.length === 0 && Object.keys(data.topics).at(-1),
    sides: blocks,
    missed: absent,
    ...several,
  });
}

function showTopicTable() {
  const all = [...$("topic-table").tBodies[0].rows];
  const only = $("recurring").checked;
  const wanted = all.filter((topic) => !only || topic.className.includes("recurs"));
  const limit = address().has("all") ? Infinity : FIRST_TOPICS;
  for (const topic of all) topic.hidden = true;
  wanted.forEach((topic, i) => {
    topic.hidden = false;
    topic.classList.toggle("later", i >= limit); // which only a screen hides
  });
  const whole = counted(all.length, "topic");
  $("count").value = only ? `${number(wanted.length)} of ${whole}: only those that recur` : whole;
  $("all").hidden = wanted.length <= limit;
  $("all").textContent = `Show all ${number(wanted.length)}`;
}

// Addresses. What is on the screen follows from the address alone, so Back and reloading work.

const address = () => new URLSearchParams(location.hash.slice(1));
const pageTitle = document.title;

function chooseView(query) {
  if (fold(query.get("q") ?? "")) return searchView(query.get("q"));
  if (query.has("topic")) {
    const topic = query.get("topic");
    return Object.hasOwn(data.topics, topic) ? topicView(+topic) : searchView(`topic ${topic}`);
  }
  const noun = ["writer", "word", "reader", "document"].find((name) => query.has(name));
  if (!noun) return null;
  const side = sides.find((each) => each.noun === noun);
  const entry = side?.ids.indexOf(query.get(noun)) ?? -1;
  return entry >= 0 ? entryView(side, entry) : searchView(query.get(noun));
}

function draw() {
  const query = address();
  $("status").textContent = "";
  const view = chooseView(query);
  $("view").replaceChildren(view ?? "");
  $("view").hidden = !view;
  $("home").hidden = Boolean(view);
  $("search").value = query.get("q") ?? "";
  $("recurring").checked = query.has("recurring");
  showTopicTable();
  const heading = $("view").querySelector("h2");
  document.title = heading ? `${heading.textContent} · ${pageTitle}` : pageTitle;
  return heading;
}

/** Change a part of the address without a new step in the history. Null removes the part. */
function amend(changes) {
  const query = address();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) query.delete(name);
    else query.set(name, value);
  }
  history.replaceState(null, "", `#${query}`);
  draw();
}

/** Note the scroll and the focus in the history, for `arrive` to restore. */
function leave() {
  const focus = [...document.links].indexOf(document.activeElement);
  history.replaceState({ scroll: scrollY, focus }, "");
}

function arrive() {
  const heading = draw();
  const section = heading ? null : $(location.hash.slice(1));
  const { scroll = 0, focus = -1 } = history.state ?? {};
  const target = document.links[focus] ?? (address().has("q") ? $("search") : (heading ?? section));
  target?.focus({ preventScroll: true });
  if (section && !history.state) section.scrollIntoView();
  else scrollTo(0, scroll);
}

$("search").oninput = ({ target: { value } }) => {
  if (!address().has("q")) {
    leave();
    history.pushState(null, "", "#q=");
  }
  amend({ q: value });
  scrollTo(0, 0);
};
$("search").form.onsubmit = (event) => {
  event.preventDefault();
  $("view").querySelector("section :is(li, td) a")?.click();
};
$("recurring").onchange = ({ target }) => amend({ recurring: target.checked ? 1 : null });
$("all").onclick = () => {
  const next = document.querySelector(".later:not([hidden]) a");
  amend({ all: 1 });
  next.focus();
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === $("search")) return;
  event.preventDefault();
  $("search").select();
});
addEventListener("click", (event) => event.target.closest("a") && leave());
addEventListener("pagehide", leave);
addEventListener("popstate", arrive);
history.scrollRestoration = "manual";
arrive();
document.body.classList.add("ready");
