// Loads the page of an open run again when its state changes.
const shown = document.currentScript.dataset.state;
const check = async () => {
  const answer = document.hidden ? null : await fetch(location.href, { method: 'HEAD' }).catch(() => null);
  if (!answer?.ok || answer.headers.get('Rivet-State') === shown) {
    setTimeout(check, 2000);
  } else {
    location.reload();
  }
};
setTimeout(check, 2000);
