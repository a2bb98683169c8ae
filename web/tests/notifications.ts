import type { Page } from "@playwright/test";

/**
 * Allows notifications, and takes the focus from the page as if the person worked elsewhere.
 * Returns the function that lists those which the browser shows now.
 */
export async function watchNotifications(page: Page) {
  const shown = new Set<string>();
  await page.context().grantPermissions(["notifications"]);
  await page.exposeFunction("noteNotification", (text: string, isShown: boolean) =>
    isShown ? shown.add(text) : shown.delete(text),
  );
  // A browser with no window always has the focus.
  await page.addInitScript(`
    document.hasFocus = () => false;
    window.Notification = class extends Notification {
      constructor(heading, options) {
        super(heading, options);
        this.addEventListener("show", () => noteNotification(this.title + ": " + this.body, true));
        this.addEventListener("close", () => noteNotification(this.title + ": " + this.body, false));
      }
    };
  `);
  return () => [...shown];
}
