// A click on a column's head sorts its table; empty cells stay last.
document.addEventListener("click", ({ target }) => {
  const head = target.closest(".sortable th");
  if (!head) return;
  const table = head.closest("table");
  const sign = head.ariaSort === "descending" ? 1 : -1;
  table.querySelectorAll("th").forEach((other) => (other.ariaSort = null));
  head.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[head.cellIndex].textContent;
  const compare = head.matches(".number") ? (a, b) => a - b : (a, b) => a.localeCompare(b);
  const order = (a, b) => !a - !b || sign * compare(a, b);
  // A cluster is a body of its own, and moves as its first row does.
  const parent = table.querySelector(".member") ? table : table.tBodies[0];
  const items = parent === table ? table.tBodies : parent.rows;
  const key = (item) => text(item.rows?.[0] ?? item);
  parent.append(...[...items].sort((a, b) => order(key(a), key(b))));
});
