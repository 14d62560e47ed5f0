import { ISessionContext } from '@jupyterlab/apputils';
import { Kernel, KernelMessage } from '@jupyterlab/services';
import { JSONObject } from '@lumino/coreutils';
import { IDisposable } from '@lumino/disposable';
import { Signal } from '@lumino/signaling';
import { Running } from './running';

const TARGET = 'jupyter_llm';
// Until the extension is loaded there is no comm, so this has to be code.
const LOAD = '%load_ext jupyter_llm';

export type Phase =
  | 'no-kernel'
  | 'asking'
  | 'not-python'
  | 'not-loaded'
  | 'loading'
  | 'not-installed'
  | 'failed'
  | 'elsewhere'
  | 'too-old'
  | 'ready';

export interface IChatState {
  busy: boolean;
  canRetry: boolean;
  canUndo: boolean;
  variables: string[];
  /** HTML, in which the kernel has escaped all text. So are the turns. */
  status: string;
}

/** Every message has the state, and some also answer a request. */
export interface IMessage {
  models: string[];
  canChat?: boolean;
  fixable?: string | null;
  chat?: IChatState;
  /** Null for each that is as it was. */
  turns?: (string | null)[];
  answers?: number | null;
  error?: string;
  panes?: Record<string, string>;
  code?: string;
  cells?: string[];
  taken?: boolean;
  /** More of an inline completion. It answers no request. */
  completion?: {
    number: number;
    text: string;
    isWhole: boolean;
    problem?: string;
  };
}

/** What one notebook's kernel has to say about jupyter-llm. */
export class KernelLink implements IDisposable {
  readonly changed = new Signal<this, void>(this);
  readonly connected = new Signal<this, void>(this);
  readonly received = new Signal<this, IMessage>(this);
  readonly running: Running;
  phase: Phase = 'no-kernel';
  models: string[] = [];
  canChat = false;
  /** The id of the cell that `%llm_fix` would fix. */
  fixable: string | null = null;
  /** The widget model of each tab, once `wake` has asked for them. */
  panes: Record<string, string> | null = null;
  chat: IChatState | null = null;
  turns: string[] = [];
  error = '';
  isDisposed = false;

  private _comm: Kernel.IComm | null = null;
  private _wantsPanes = false;
  private _isRestarting = false;
  /** It grows with each new kernel, so that an old one's late answers are dropped. */
  private _life = 0;
  private _nextId = 0;
  private _pending = new Map<number, (reply: IMessage | null) => void>();

  constructor(private _session: ISessionContext) {
    this.running = new Running(_session, () => this.changed.emit());
    _session.kernelChanged.connect(this._start, this);
    _session.statusChanged.connect(this._onStatus, this);
    this._start();
  }

  /** Whether the kernel has yet to answer something. */
  get isWaiting(): boolean {
    return this._pending.size > 0 || /^(asking|loading)$/.test(this.phase);
  }

  /** Get the rest, for a sidebar that is on screen. Nothing runs in a kernel before that. */
  wake(): void {
    if (this.phase === 'not-loaded') {
      this.load();
    } else if (this.phase === 'ready' && !this._wantsPanes) {
      this._wantsPanes = true;
      void this.request({ want: 'panes' });
    }
  }

  load(): void {
    this.error = '';
    this._enter('loading');
    this._guard(this._load());
  }

  /** The kernel's reply, or null if it has gone or does not have the extension loaded. */
  request<Answer = unknown>(
    data: JSONObject
  ): Promise<(IMessage & Partial<Answer>) | null> {
    return new Promise(resolve => {
      if (this._comm) {
        this._pending.set(++this._nextId, reply =>
          resolve(reply as (IMessage & Partial<Answer>) | null)
        );
        this._comm.send({ ...data, id: this._nextId });
        this.changed.emit();
      } else {
        resolve(null);
      }
    });
  }

  dispose(): void {
    this.isDisposed = true;
    this._forget('no-kernel');
    Signal.clearData(this.running);
    Signal.clearData(this);
  }

  private get _kernel(): Kernel.IKernelConnection | null {
    return this._session.session?.kernel ?? null;
  }

  private _start(): void {
    const kernel = this._kernel;
    this._forget(kernel ? 'asking' : 'no-kernel');
    if (kernel) {
      kernel.registerCommTarget(TARGET, comm => this._attach(comm));
      this._guard(this._findComm(kernel));
    }
  }

  private _onStatus(_session: ISessionContext, status: Kernel.Status): void {
    if (['restarting', 'autorestarting', 'dead'].includes(status)) {
      this._isRestarting = true;
      this._forget(status === 'dead' ? 'no-kernel' : 'asking');
    } else if (this._isRestarting && status === 'idle') {
      this._isRestarting = false;
      // After "Restart and Run All" the new kernel may have opened its comm by now.
      if (!this._comm) {
        this._start();
      }
    }
  }

  private _forget(phase: Phase): void {
    this._life++;
    this._comm = this.panes = this.chat = this.fixable = null;
    this.models = this.turns = [];
    this.error = '';
    this._wantsPanes = this.canChat = false;
    this._dropRequests();
    this._enter(phase);
  }

  private _dropRequests(): void {
    this._pending.forEach(resolve => resolve(null));
    this._pending.clear();
  }

  private _enter(phase: Phase): void {
    this.phase = phase;
    this.changed.emit();
  }

  /** After a page reload the kernel still has the comm that it opened. */
  private async _findComm(kernel: Kernel.IKernelConnection): Promise<void> {
    const life = this._life;
    // A kernel that is running a cell would not answer, and its spec already tells.
    const language =
      (await kernel.spec)?.language ?? (await kernel.info).language_info.name;
    if (language.toLowerCase() !== 'python' || !kernel.handleComms) {
      if (life === this._life) {
        this._enter(kernel.handleComms ? 'not-python' : 'elsewhere');
      }
      return;
    }
    const { content } = await kernel.requestCommInfo({ target_name: TARGET });
    if (life === this._life && !this._comm) {
      const [id] = content.status === 'ok' ? Object.keys(content.comms) : [];
      if (id && !kernel.hasComm(id)) {
        this._attach(kernel.createComm(TARGET, id));
      } else {
        this._enter('not-loaded');
      }
    }
  }

  private _attach(comm: Kernel.IComm): void {
    const life = this._life;
    comm.onMsg = message => this._receive(message);
    comm.onClose = () => {
      if (this._comm === comm) {
        this._forget('not-loaded');
      }
    };
    this._comm = comm;
    this._wantsPanes = false;
    void onOwnSubshell(comm, this._kernel).then(() => {
      if (life === this._life) {
        this._enter('ready');
        this.connected.emit();
      }
    });
  }

  private _receive({ content }: KernelMessage.ICommMsgMsg): void {
    const message = content.data as unknown as IMessage;
    this.models = message.models;
    if (!message.turns) {
      this._dropRequests();
      return this._enter('too-old');
    }
    this.turns = message.turns.map((turn, at) => turn ?? this.turns[at] ?? '');
    this.canChat = !!message.canChat;
    this.fixable = message.fixable ?? null;
    this.chat = message.chat ?? null;
    this.panes = message.panes ?? this.panes;
    if (message.answers) {
      this.error = message.error ?? '';
      this._pending.get(message.answers)?.(message);
      this._pending.delete(message.answers);
    }
    this.received.emit(message);
    this.changed.emit();
  }

  private async _load(): Promise<void> {
    const life = this._life;
    const request = { code: LOAD, store_history: false, stop_on_error: false };
    const reply = await this._kernel?.requestExecute(request, true, {
      [TARGET]: true
    }).done;
    if (life !== this._life || this._comm) {
      return;
    }
    if (reply?.content.status === 'error') {
      const { ename, evalue } = reply.content;
      const isMissing =
        ename === 'ModuleNotFoundError' && /\bjupyter_llm\b/.test(evalue);
      this.error = isMissing ? '' : `${ename}: ${evalue}`;
      this._enter(isMissing ? 'not-installed' : 'failed');
    } else if (reply?.content.status !== 'ok') {
      this._enter('not-loaded'); // It was queued behind a cell that failed.
    } else {
      this._enter('elsewhere');
    }
  }

  private _guard(work: Promise<void>): void {
    const life = this._life;
    work.catch((error: unknown) => {
      if (life === this._life && !this._comm) {
        this.error = `The kernel did not answer (${String(error)}).`;
        this._enter('failed');
      }
    });
  }
}

/** A message sent before a comm's subshell has started would wait for the running cells. Not every kernel has one. */
async function onOwnSubshell(
  comm: Kernel.IComm,
  kernel: Kernel.IKernelConnection | null
): Promise<void> {
  await kernel?.info.catch(() => null);
  const isWanted = String(kernel?.commsOverSubshells) !== 'disabled';
  if (kernel?.supportsSubshells && isWanted) {
    const { subshellStarted } = comm as { subshellStarted?: Promise<void> };
    await subshellStarted?.catch(() => null);
  }
}
