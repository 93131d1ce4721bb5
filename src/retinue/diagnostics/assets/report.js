"use strict";
const FIRST = 15;
const [search, recurring, count, all] = ["search", "recurring", "count", "all"].map((id) =>
  document.getElementById(id),
);
// Case and accents are ignored, so that "bjork" finds "Björk".
const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const topics = [...document.querySelectorAll("#topics tbody tr")].map((row) => ({
  row,
  names: [...row.querySelectorAll("li")].map((item) => ({ item, text: fold(item.textContent) })),
}));

function update(limit) {
  const query = fold(search.value.trim());
  let found = 0;
  for (const { row, names } of topics) {
    let matches = !query || query === `#${row.dataset.topic}`;
    for (const { item, text } of names) {
      const hit = query !== "" && text.includes(query);
      item.classList.toggle("hit", hit);
      matches ||= hit;
    }
    matches &&= !recurring.checked || row.classList.contains("recurs");
    found += matches;
    row.hidden = !matches || found > limit;
  }
  count.textContent = `${found.toLocaleString("en")} of ${topics.length.toLocaleString("en")} topics`;
  all.hidden = found <= limit;
  all.textContent = `Show all ${found.toLocaleString("en")}`;
}

search.addEventListener("input", () => update(FIRST));
recurring.addEventListener("change", () => update(FIRST));
all.addEventListener("click", () => update(Infinity));
update(FIRST);
