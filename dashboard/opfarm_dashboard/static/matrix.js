// The matrix works without this file. It adds the later rows of a large one, and arrow keys.
"use strict";

// As HTML, a large matrix is a megabyte. So its later rows come as numbers, which pick from a
// template of the distinct squares.
function addMatrixRows(body, more) {
  const { headings, dtypes, rows } = JSON.parse(more.querySelector("script").textContent);
  const squares = more.querySelector("template").content.children;
  for (const [op, side, boxes, passed] of rows) {
    const [name, label, address] = headings[side];
    const heading = body.rows[0].cells[0].cloneNode(true);
    [heading.children[0].textContent, heading.children[1].textContent] = [op, name];
    const cells = dtypes.map((dtype, at) => {
      const cell = squares[boxes[at]].cloneNode(true);
      const link = cell.querySelector("a");
      if (link) {
        link.href = `${address}dtype=${dtype}&op=${encodeURIComponent(op)}`;
        link.ariaLabel = link.title = `${op} ${dtype}${label}: ${link.title}${passed[at]}`;
        link.querySelector("small")?.append(passed[at]);
      }
      return cell;
    });
    const row = body.ownerDocument.createElement("tr");
    row.className = body.lastElementChild.querySelector("span").textContent === op ? "same-op" : "";
    body.appendChild(row).append(heading, ...cells);
  }
  if (more.dataset.moreRows === "all") more.remove();
}

// Up and down lead to the nearest square of the next row, so that no gap cuts a square off.
function squareAfter(key, from) {
  const linksOf = (row) => [...row.querySelectorAll("a")];
  const own = linksOf(from.closest("tr"));
  const at = own.indexOf(from);
  const along = { ArrowLeft: own[at - 1], ArrowRight: own[at + 1], Home: own[0], End: own.at(-1) };
  if (key in along) return along[key] ?? from;

  const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20 }[key];
  if (!step) return null;
  const rows = [...from.closest("tbody").rows].filter((row) => row.querySelector("a"));
  const next = Math.max(0, Math.min(rows.indexOf(from.closest("tr")) + step, rows.length - 1));
  const distance = (link) => Math.abs(link.parentElement.cellIndex - from.parentElement.cellIndex);
  return linksOf(rows[next]).sort((a, b) => distance(a) - distance(b))[0];
}

// For the page as it loads, and for each fresh copy of it. The matrix is one stop for the Tab key.
function prepareMatrix(page) {
  const body = page.querySelector(".matrix tbody");
  if (!body) return;
  page.querySelectorAll("[data-more-rows]").forEach((more) => addMatrixRows(body, more));
  const links = [...body.querySelectorAll("a")];
  const address = tabStop()?.getAttribute("href");
  const stop = links.find((link) => link.getAttribute("href") === address) ?? links[0];
  for (const link of links) link.tabIndex = link === stop ? 0 : -1;
}

function tabStop() {
  return document.querySelector('.matrix a[tabindex="0"]');
}

document.addEventListener("focusin", ({ target }) => {
  if (!target.matches(".matrix a")) return;
  tabStop()?.setAttribute("tabindex", -1);
  target.tabIndex = 0;
});

document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".matrix a") || event.altKey || event.ctrlKey || event.metaKey) return;
  const next = squareAfter(event.key, event.target);
  if (!next) return;
  event.preventDefault();
  next.focus();
});
