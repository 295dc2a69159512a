
const enlarged = document.body.appendChild(document.createElement("dialog"));
enlarged.addEventListener("click", () => enlarged.close());
for (const image of document.images) image.tabIndex = 0;

function enlarge(event) {
  if (!(event.target instanceof HTMLImageElement) || enlarged.contains(event.target)) return;
  const picture = event.target.closest("figure") ?? event.target;
  enlarged.replaceChildren(picture.cloneNode(true));
  enlarged.showModal();
}

document.addEventListener("click", enlarge);
document.addEventListener("keyup", (event) => event.key === "Enter" && enlarge(event));
