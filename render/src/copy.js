for (const button of document.querySelectorAll(".copy button")) {
  const [text, status] = ["textarea", "output"].map((name) => button.parentNode.querySelector(name));
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text.value);
      status.value = "Copied.";
    } catch {
      text.parentNode.open = true;
      text.focus();
      text.select();
      status.value = "The browser refused. The text is selected, so copy it by hand.";
    }
  });
}
