import { Cell } from '@jupyterlab/cells';
import { PromiseDelegate } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';
import { IMessage, KernelLink } from './link';

const DEBOUNCE_MS = 100;

type Editor = NonNullable<Cell['editor']>;
type Cursor = {
  above: { type: string; source: string }[];
  before: string;
  after: string;
};

/** One request to the kernel. It is cancelled as soon as the cursor moves. */
export class Suggestion {
  private static _count = 0;
  text = '';
  problem = '';
  isWhole = false;
  private _number = ++Suggestion._count;
  private _timer: number;
  private _isSent = false;
  private _given = '';
  private _news = new PromiseDelegate<void>();

  constructor(
    private _link: KernelLink,
    editor: Editor,
    cursor: Cursor
  ) {
    this._timer = window.setTimeout(() => this._send(cursor), DEBOUNCE_MS);
    _link.received.connect(this._receive, this);
    editor.model.selections.changed.connect(() => {
      const offset = editor.getOffsetAt(editor.getCursorPosition());
      if (offset !== cursor.before.length) {
        this.cancel();
      }
    }, this);
    _link.changed.connect(() => _link.canChat || this._end(), this);
  }

  /** Waits for more text, and says whether any came. */
  async next(): Promise<boolean> {
    while (this.text === this._given && !this.isWhole) {
      await this._news.promise;
    }
    const hasGrown = this.text.length > this._given.length;
    this._given = this.text;
    return hasGrown;
  }

  cancel(): void {
    // The kernel cancels it by itself when a cell starts.
    if (this._isSent && !this.isWhole && !this._link.running.isRunning) {
      void this._link.request({ want: 'complete', cursor: null });
    }
    this.text = '';
    this._end();
  }

  private _send(cursor: Cursor): void {
    if (this._link.running.isRunning) {
      return this._end();
    }
    this._isSent = true;
    const numbered = { ...cursor, number: this._number };
    void this._link
      .request({ want: 'complete', cursor: numbered })
      .then(reply => (reply && !reply.error) || this._end());
  }

  private _receive(_link: KernelLink, { completion }: IMessage): void {
    if (completion?.number === this._number) {
      this.text = completion.text;
      this.problem = completion.problem ?? '';
      if (completion.isWhole) {
        this._end();
      } else {
        this._wake();
      }
    }
  }

  private _end(): void {
    window.clearTimeout(this._timer);
    Signal.clearData(this);
    this.isWhole = true;
    this._wake();
  }

  private _wake(): void {
    this._news.resolve();
    this._news = new PromiseDelegate();
  }
}
