import { ISessionContext } from '@jupyterlab/apputils';
import { Kernel, KernelMessage } from '@jupyterlab/services';
import { IDisposable } from '@lumino/disposable';
import { Signal } from '@lumino/signaling';

const TARGET = 'jupyter_llm';
// Until the extension is loaded there is no comm, so these two are the only code that is ever sent.
const IS_INSTALLED =
  "__import__('importlib.util').util.find_spec('jupyter_llm') is not None";
const LOAD = '%load_ext jupyter_llm';

export type Phase =
  | 'no-kernel'
  | 'asking'
  | 'not-python'
  | 'not-installed'
  | 'not-loaded'
  | 'elsewhere'
  | 'ready';

interface IKernelState {
  models: string[];
  panel?: string;
  code?: string;
}

/** What one notebook's kernel has to say about jupyter-llm. */
export class KernelLink implements IDisposable {
  readonly changed = new Signal<this, void>(this);
  phase: Phase = 'no-kernel';
  models: string[] = [];
  /** The id of the panel's widget model, once `wake` has asked for it. */
  panelId: string | null = null;
  error = '';
  isDisposed = false;

  private _comm: Kernel.IComm | null = null;
  private _hasChecked = false;
  private _wantsPanel = false;
  private _isRestarting = false;
  /** It grows with each new kernel, so that an old one's late answers are dropped. */
  private _life = 0;
  private _awaitingCode: ((code: string | null) => void)[] = [];

  constructor(private _session: ISessionContext) {
    _session.kernelChanged.connect(this._start, this);
    _session.statusChanged.connect(this._onStatus, this);
    this._start();
  }

  get isBusy(): boolean {
    return this._kernel?.status === 'busy';
  }

  /** Find out the rest, for a sidebar that is on screen. Nothing runs in a kernel before that. */
  wake(): void {
    if (this.phase === 'ready' && !this._wantsPanel) {
      this._wantsPanel = true;
      this._comm?.send({ want: 'panel' });
    } else if (this.phase === 'not-loaded' && !this._hasChecked) {
      this._hasChecked = true;
      this._guard(this._checkInstalled());
    }
  }

  load(): void {
    this.error = '';
    this._guard(this._load());
  }

  /** The "Copy as code" lines, or null if the extension is not loaded. */
  code(): Promise<string | null> {
    return new Promise(resolve => {
      if (this._comm) {
        this._awaitingCode.push(resolve);
        this._comm.send({ want: 'code' });
      } else {
        resolve(null);
      }
    });
  }

  dispose(): void {
    this.isDisposed = true;
    this._forget('no-kernel');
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
      this._start();
    } else {
      this.changed.emit();
    }
  }

  private _forget(phase: Phase): void {
    this._life++;
    this._comm = this.panelId = null;
    this.models = [];
    this.error = '';
    this._hasChecked = this._wantsPanel = false;
    this._awaitingCode.splice(0).forEach(resolve => resolve(null));
    this._enter(phase);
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
    this._comm = comm;
    this._wantsPanel = false;
    comm.onMsg = message => this._receive(message);
    comm.onClose = () => {
      if (this._comm === comm) {
        this._forget('not-loaded');
      }
    };
    comm.send({ want: 'state' });
    this._enter('ready');
  }

  private _receive(message: KernelMessage.ICommMsgMsg): void {
    const { models, panel, code } = message.content
      .data as unknown as IKernelState;
    this.models = models;
    this.panelId = panel ?? this.panelId;
    if (code !== undefined) {
      this._awaitingCode.shift()?.(code);
    }
    this.changed.emit();
  }

  private async _checkInstalled(): Promise<void> {
    const reply = await this._kernel?.requestExecute({
      code: '',
      silent: true,
      user_expressions: { found: IS_INSTALLED }
    }).done;
    const found =
      reply?.content.status === 'ok' &&
      (reply.content.user_expressions.found as {
        data?: Record<string, string>;
      });
    if (found && found.data?.['text/plain'] === 'False' && !this._comm) {
      this._enter('not-installed');
    }
  }

  private async _load(): Promise<void> {
    const request = { code: LOAD, store_history: false, stop_on_error: false };
    const reply = await this._kernel?.requestExecute(request, true, {
      [TARGET]: true
    }).done;
    if (reply?.content.status === 'error') {
      this.error = `${reply.content.ename}: ${reply.content.evalue}`;
      this.changed.emit();
    }
  }

  private _guard(work: Promise<void>): void {
    const life = this._life;
    work.catch((error: unknown) => {
      if (life === this._life) {
        this.error = `The kernel did not answer (${String(error)}).`;
        this._enter(this.phase === 'asking' ? 'not-loaded' : this.phase);
      }
    });
  }
}
