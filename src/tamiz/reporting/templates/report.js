"use strict";

const MORE_ROWS = 200;
const NO_VALUE = "\u2013";
const alphabet = new Intl.Collator(undefined, { numeric: true });

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const columns = await new Response(stream).json();
  return columns[0].map((_, at) => columns.map((column) => column[at]));
}

function toNumber(cell) {
  return parseFloat(cell.replace(/,/g, "").replace(/\u2212/g, "-").replace("inf", "Infinity"));
}

// Cells with no value go last, whichever the direction.
function sorted(rows, at, numeric, direction) {
  const key = numeric ? toNumber : String;
  const compare = numeric ? (a, b) => (a > b) - (a < b) : alphabet.compare;
  return rows
    .filter((row) => row[at] !== NO_VALUE)
    .map((row) => [key(row[at]), row])
    .sort((a, b) => direction * compare(a[0], b[0]))
    .map(([, row]) => row)
    .concat(rows.filter((row) => row[at] === NO_VALUE));
}

async function enliven(listing) {
  const all = await unpack(listing.dataset.packed);
  const body = listing.querySelector("tbody");
  const heads = [...listing.querySelectorAll("th")];
  const search = listing.querySelector("input");
  const more = listing.querySelector(".status button");
  const pattern = body.rows[0].cloneNode(true);
  let rows = all;
  let limit = body.rows.length;

  function makeRow(cells) {
    const row = pattern.cloneNode(true);
    row.querySelectorAll("span").forEach((span, at) => {
      span.textContent = span.dataset.text = cells[at];
    });
    return row;
  }

  function show() {
    const wanted = search ? search.value.toLowerCase() : "";
    const found = rows.filter((row) => row.some((cell) => cell.toLowerCase().includes(wanted)));
    const shown = found.slice(0, limit);
    const [part, whole] = [shown, found].map((own) => own.length.toLocaleString("en"));
    body.replaceChildren(...shown.map(makeRow));
    more.hidden = shown.length === found.length;
    listing.querySelector("output").textContent =
      found.length === 0 ? "Nothing matches." : more.hidden ? "" : `Showing ${part} of ${whole}.`;
  }

  heads.forEach((head, at) => head.addEventListener("click", () => {
    const numeric = head.classList.contains("number");
    const descending = head.ariaSort ? head.ariaSort === "ascending" : numeric;
    heads.forEach((other) => other.removeAttribute("aria-sort"));
    head.ariaSort = descending ? "descending" : "ascending";
    rows = sorted(all, at, numeric, descending ? -1 : 1);
    show();
  }));
  more.addEventListener("click", () => {
    limit += MORE_ROWS;
    show();
  });
  if (search) {
    search.hidden = false;
    search.addEventListener("input", show);
  }
  show();
  listing.classList.add("live");
}

document.querySelectorAll(".listing").forEach(enliven);
